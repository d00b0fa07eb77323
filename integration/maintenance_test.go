//go:build interop

package integration

import (
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/integration/internal/steady"
)

var (
	rollingRestarts = flag.Int("maintenance.restarts", 1, "how many rolling restarts real clients write through")
	thinkTime       = flag.Duration("maintenance.think", 0, "how long each of those waits between its writes")
)

// startWriters returns a function that waits until they have all gone on, and says what they have noticed since its last call.
type startWriters func(t *testing.T, addrs []string, count int) (take func() steady.Noticed)

func startGoWriters(t *testing.T, addrs []string, count int) func() steady.Noticed {
	return steady.Start(t, addrs, count, *thinkTime).Take
}

func startJavaWriters(t *testing.T, addrs []string, count int) func() steady.Noticed {
	command := append(compileJavaClient(t, "SteadyWriters"), strings.Join(addrs, ","), fmt.Sprint(count), fmt.Sprint(thinkTime.Milliseconds()))
	cmd := exec.Command(command[0], command[1:]...)
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	java, reports := rig.Start(t, cmd), 0
	take := func() (n steady.Noticed) {
		reports++
		fmt.Fprintln(input, "report", reports)
		line := regexp.MustCompile(fmt.Sprintf(`report %d: (\d+) errors, (\d+) landed, (\d+) disconnections`, reports))
		java.Await("a report", func() error {
			match := line.FindStringSubmatch(java.Output())
			if match == nil {
				return fmt.Errorf("no line matches %s", line)
			}
			n.Errors, _ = strconv.Atoi(match[1])
			n.Landed, _ = strconv.Atoi(match[2])
			n.Disconnections, _ = strconv.Atoi(match[3])
			return nil
		})
		return n
	}
	take()
	return take
}

func TestRealClientsWriteThroughMaintenance(t *testing.T) {
	for name, start := range map[string]startWriters{"go-zookeeper": startGoWriters, "Java": startJavaWriters} {
		t.Run(name, func(t *testing.T) {
			e := rig.NewEnsemble(t, rig.Paddock, 3, rig.Settings{"maxClientCnxns": "0", "maxSessionTimeout": "60000"})
			leader := e.Start(e.Members...)
			followers := e.Except(leader)
			take := start(t, []string{followers[0].Addr, followers[1].Addr}, 30)
			wantUnnoticed := func(event string) {
				if got := take(); got.Errors+got.Disconnections > 0 {
					t.Errorf("after %s, the writers have noticed %+v", event, got)
				}
			}
			leader.Kill()
			wantUnnoticed("the leader was killed")
			e.Start(leader)
			for _, to := range append(followers, leader) {
				e.HandOver(to)
				wantUnnoticed("a hand-over")
			}

			var closes, errors int
			for range *rollingRestarts {
				for _, m := range e.Members {
					e.Swap(m, rig.Paddock)
					got := take()
					if closes, errors = closes+got.Disconnections, errors+got.Errors; got.Landed > 0 {
						t.Errorf("%s ran %d writes, and did not answer them", m, got.Landed)
					}
				}
			}
			if t.Logf("%d errors in %d closes", errors, closes); closes < 30 {
				t.Error("some writer was never sent away")
			}
		})
	}
}
