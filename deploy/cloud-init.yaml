#cloud-config
# One member of three, on a Debian or Ubuntu machine whose role can use the bucket.
# Put in your own hosts, bucket, package and checksum, and each machine's myid.
#
# The same file makes a member's replacement. For a new cluster, run this once on any member:
#   paddock bucket init /etc/paddock/zoo.cfg

packages: [curl, ca-certificates]

write_files:
  - path: /etc/paddock/zoo.cfg
    permissions: "0644"
    content: |
      myid=1
      server.1=zk1.example.com:2888:3888;2181
      server.2=zk2.example.com:2888:3888;2181
      server.3=zk3.example.com:2888:3888;2181
      quorumListenOnAllIPs=true
      tickTime=2000
      initLimit=10
      syncLimit=5
      4lw.commands.whitelist=ruok, srvr, mntr, isro

      dataDir=/var/lib/paddock
      db.autocreate=false
      bucket.url=s3://my-bucket/zookeeper/production
      bucket.region=us-east-1

runcmd:
  - |
    set -e
    curl --fail --location --retry 5 --output /root/paddock.deb https://packages.example.com/paddock_1.0.0_amd64.deb
    echo "CHECKSUM_FROM_SHA256SUMS  /root/paddock.deb" | sha256sum --check
    dpkg --install --force-confold /root/paddock.deb
    systemctl enable --now paddock
