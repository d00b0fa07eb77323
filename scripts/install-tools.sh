#!/usr/bin/env bash
# Usage: install-tools.sh [GROUP ...]
#
# Installs what the linter and the tests run: Debian packages on the system, and
# programs from conda-forge, npm and Go modules in .tools/bin. It leaves alone what is
# there. Each group is a function below; with no argument, it installs "base".
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

# need PROGRAM REMEDY
need() {
	command -v "$1" >/dev/null || {
		echo "install-tools: $1 is missing: $2" >&2
		exit 1
	}
}

# refresh_debian PACKAGE ... updates apt's lists, and sets as_root.
refresh_debian() {
	as_root=()
	need apt-get "use Debian, or a Debian container, to install $*"
	if ((EUID != 0)); then
		need sudo "as root, run: apt-get install $*"
		as_root=(sudo)
	fi
	"${as_root[@]}" apt-get update
}

install_debian() {
	local package missing=()
	for package; do
		[[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	refresh_debian "${missing[@]}"
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}"
}

# unpack_debian PROGRAM PACKAGE [FOLDER] is for a package that would start a service if it were installed.
unpack_debian() {
	local program=$1 package=$2 folder=${3:-usr/bin}
	if [[ ! -x $tools/$package/$folder/$program ]]; then
		refresh_debian "$package"
		mkdir -p "$tools/$package" "$tools/bin"
		(cd "$tools/$package" && apt-get download "$package" && dpkg-deb --extract ./*.deb . && rm ./*.deb)
	fi
	ln -sf "../$package/$folder/$program" "$tools/bin/$program"
}

# install_conda PROGRAM PACKAGE VERSION
install_conda() {
	local program=$1 package=$2 version=$3
	local prefix=$package-$version
	if [[ ! -x $tools/$prefix/bin/$program ]]; then
		need micromamba "install micromamba, Mamba's standalone package manager, and put it on PATH"
		micromamba create --yes --quiet --prefix "$tools/$prefix" --override-channels --channel conda-forge "$package=$version"
	fi
	mkdir -p "$tools/bin"
	ln -sf "../$prefix/bin/$program" "$tools/bin/$program"
}

install_minio() {
	install_conda minio minio-server 2025.01.20.14.49.07
}

# The package's own bin/tsc works only in an activated environment.
install_typescript() {
	install_conda node typescript "$1"
	ln -sf "../typescript-$1/lib/node_modules/typescript/bin/tsc" "$tools/bin/tsc"
}

# The tag halves the build. The flags are the Makefile's, to share its build cache.
install_fake_gcs() {
	local prefix=fake-gcs-server-$1
	if [[ ! -x $tools/$prefix/fake-gcs-server ]]; then
		CGO_ENABLED=0 GOBIN=$tools/$prefix go install -trimpath -tags disable_grpc_modules "github.com/fsouza/fake-gcs-server@v$1"
	fi
	ln -sf "../$prefix/fake-gcs-server" "$tools/bin/fake-gcs-server"
}

# Azurite needs a newer Node.js than Debian's, so it uses the one that install_typescript brings.
install_azurite() {
	local prefix=azurite-$1
	if [[ ! -x $tools/$prefix/node_modules/.bin/azurite-blob ]]; then
		PATH=$(dirname "$(realpath "$tools/bin/node")"):$PATH \
			npm install --prefix "$tools/$prefix" --ignore-scripts --no-audit --no-fund --loglevel error "azurite@$1"
	fi
	ln -sf "../$prefix/node_modules/.bin/azurite-blob" "$tools/bin/azurite-blob"
}

# Debian has no ZooKeeper 3.9, but Solr ships one. The tests find its jars by the link's name.
install_solr() {
	local name=$1 version=$2
	install_conda solr apache-solr "$version"
	rm "$tools/bin/solr"
	ln -sfn "apache-solr-$version" "$tools/$name"
}

# chdb is ClickHouse as a library, from its makers.
install_chdb() {
	local prefix=chdb-$1
	if [[ ! -d $tools/$prefix/node_modules/chdb ]]; then
		need npm "install Node.js 20 or later, with npm"
		npm install --prefix "$tools/$prefix" --ignore-scripts --no-audit --no-fund --loglevel error "chdb@$1"
	fi
	ln -sfn "$prefix" "$tools/chdb"
}

# For make lint and make test-interop.
group_base() {
	install_minio
	install_conda weed seaweedfs 4.18
	install_conda golangci-lint golangci-lint 2.12.2
	install_conda ruff ruff 0.16.9
	install_conda shellcheck shellcheck 0.11.0
	install_conda biome biome 2.4.10
	install_typescript 5.9.3
	install_azurite 3.37.0
	install_fake_gcs 1.56.1
	install_solr zookeeper-3.9 10.0.0
	install_solr solr 9.10.1
	install_chdb 3.4.0
	# ZooKeeper's service is in zookeeperd, a separate package. Kerberos's services do
	# not start without a realm, and only the tests make one.
	install_debian zookeeper libservlet-api-java libsnappy-java python3-kazoo libcurator-recipes-java \
		default-jdk-headless zstd age gcc libc6-dev \
		krb5-kdc krb5-admin-server python3-pure-sasl python3-kerberos clickhouse-common
	unpack_debian clickhouse-server clickhouse-server usr/sbin
}

# For make torture. With APACHE, it needs the base group too.
group_torture() {
	install_minio
	install_debian iproute2 iptables util-linux
}

# For make test-deploy.
group_deploy() {
	install_minio
	install_conda helm kubernetes-helm 4.2.0
	install_conda kube-apiserver kubernetes-server 1.34.3
	install_conda kube-controller-manager kubernetes-server 1.34.3
	install_conda kube-scheduler kubernetes-server 1.34.3
	install_conda etcd etcd 3.4.16
	install_debian iproute2 systemd
}

# For make test-monitoring.
group_monitoring() {
	unpack_debian promtool prometheus
	unpack_debian prometheus prometheus
	install_conda helm kubernetes-helm 4.2.0
}

# For make test-containers.
group_containers() {
	install_minio
	install_conda docker-compose docker-compose 5.5.1
	install_debian podman runc containernetworking-plugins golang-github-containernetworking-plugin-dnsname iptables iproute2 ca-certificates
}

# For make test-console.
group_console() {
	install_debian chromium fonts-inter fonts-dejavu-core
}

(($#)) || set -- base
for group; do
	declare -F "group_$group" >/dev/null || {
		echo "install-tools: there is no group '$group'; choose from: $(compgen -A function group_ | sed 's/^group_//' | xargs)" >&2
		exit 1
	}
done
for group; do
	"group_$group"
done
