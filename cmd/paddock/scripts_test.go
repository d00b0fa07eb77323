package main

import "testing"

func TestEnvironmentScriptsAsPeopleWriteThem(t *testing.T) {
	const limit = "-Djute.maxbuffer=4000000"
	for name, files := range map[string]map[string]string{
		"a command in another option": {"java.env": `JVMFLAGS="` + limit + ` -Djava.rmi.server.hostname=$(hostname) -Dzookeeper.log.dir=$ZOOKEEPER_PREFIX"`},
		"a condition that adds JMX": {"zookeeper-env.sh": "SERVER_JVMFLAGS=" + limit + `
			if [ "$1" = start ] && ! pgrep java; then
			  SERVER_JVMFLAGS="$SERVER_JVMFLAGS -Dcom.sun.management.jmxremote -Dcom.sun.management.jmxremote.port=$((9000 + 1))"
			fi`},
		"Debian's file":      {"environment": "ZOOCFG=/elsewhere\nPADDOCK_TICK_TIME=bad\nJAVA_OPTS=\"" + limit + `"`},
		"systemd's file":     {"environment": "AWS_SECRET_ACCESS_KEY=a(b", "java.env": "JVMFLAGS=" + limit},
		"a script's script":  {"java.env": `[ -f "$ZOOCFGDIR/site.sh" ] && . "$ZOOCFGDIR/site.sh"`, "site.sh": "export JVMFLAGS=" + limit},
		"doubt that is over": {"zookeeper-env.sh": "JVMFLAGS=$(cat flags)", "java.env": "JVMFLAGS=" + limit},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			sh.write("zoo.cfg", "dataDir=/srv/none\nclientPort=2181\nbucket.url=file:///srv/bucket\n")
			for file, text := range files {
				sh.write(file, text)
			}
			wantText(t, sh.succeeds("config", "check", "zoo.cfg", "--strict"), "jute.maxbuffer=4000000 ")
		})
	}
}

func TestSettingThatOnlyAShellCouldTellStopsTheStart(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.write("zoo.cfg", "dataDir=data\nclientPort=0\n")
	for script, want := range map[string]string{
		"JVMFLAGS=-Djute.maxbuffer=$(cat limit)":                 "-Djute.maxbuffer in JVMFLAGS",
		"JVMFLAGS=-Dzoo$(echo keeper).skipACL=yes":               "-Dzoo in JVMFLAGS",
		"JAVA_OPTS=\"-Xmx1g $(cat flags)\"":                      "a word in JAVA_OPTS",
		"pgrep kafka && JVMFLAGS+=' -Dadmin.enableServer=false'": "-Dadmin.enableServer in JVMFLAGS",
		"PADDOCK_MYID=${HOSTNAME##*-}":                           "a word in PADDOCK_MYID",
	} {
		sh.write("java.env", script)
		wantText(t, sh.fails("config", "check", "zoo.cfg"), "java.env:1: only a shell could tell the value of "+want)
	}
}
