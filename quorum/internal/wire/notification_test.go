package wire

import (
	"bytes"
	"os"
	"testing"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func sample(t *testing.T, name string) []byte {
	t.Helper()
	b, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestVersion1OfTheTrailerIsStillReadAndWritten(t *testing.T) {
	stored := sample(t, "notification-v1.bin")
	want := Notification{
		Role: ensemble.Following, Vote: Vote{Leader: 3, Zxid: 0x200000005, Epoch: 4}, Round: 7,
		Trailer: Trailer{Paddock: true, HasBucket: true, Serving: true},
		Report: Report{
			Position: ensemble.Position{Trust: ensemble.Recovering, AcceptedEpoch: 4, CurrentEpoch: 2, Last: 0x200000003},
			Lineage:  ensemble.Lineage{Cluster: 0xfedcba9876543210, Timeline: 6, Superseded: true},
			Search:   8, Claim: 9, Echo: 10,
		},
	}
	if got, err := ParseNotification(stored); err != nil || got != want {
		t.Errorf("read %+v, %v; want %+v", got, err, want)
	}
	if got := want.Append(nil, "server.1=a:2888:3888:participant\nversion=0"); !bytes.Equal(got, stored) {
		t.Errorf("wrote %x, want %x", got, stored)
	}

	stored = sample(t, "followerinfo-v1.bin")
	info := Info{ID: 2, AcceptedEpoch: 4, Trailer: Trailer{Paddock: true, Abstains: true}}
	if got, err := readOne(t, stored).Info(); err != nil || got != info {
		t.Errorf("read %+v, %v; want %+v", got, err, info)
	}
	if got := AppendInfo(nil, info); !bytes.Equal(got, stored) {
		t.Errorf("wrote %x, want %x", got, stored)
	}
}

func TestAHistorysIDEndsANotificationAndALeaderInfo(t *testing.T) {
	const id = 0x0123456789abcdef
	stored := sample(t, "notification-v1-history.bin")
	want, err := ParseNotification(sample(t, "notification-v1.bin"))
	if err != nil {
		t.Fatal(err)
	}
	want.ChecksHistory, want.HistoryID = true, id
	if got, err := ParseNotification(stored); err != nil || got != want {
		t.Errorf("read %+v, %v; want %+v", got, err, want)
	}
	if got := want.Append(nil, string(MembersOf(stored))); !bytes.Equal(got, stored) {
		t.Errorf("wrote %x, want %x", got, stored)
	}

	stored = unhex(t, "00000011 0000000300000000 00000012 00010000 5044434b 01 10 0123456789abcdef ffffffff")
	trailer, got := readOne(t, stored).LeaderTrailer()
	if wrote := AppendLeaderInfo(nil, 3, trailer, got); got != id || !bytes.Equal(wrote, stored) {
		t.Errorf("read %x, and wrote %x; want %x", got, wrote, stored)
	}
}

func TestOtherTrailers(t *testing.T) {
	report := string(Report{}.append(nil))
	for trailer, want := range map[string]Trailer{
		"":                                       {},
		"PDCK\x01":                               {},
		"ELSE\x01\x07":                           {},
		"PDCK\x01\x01" + report:                  {Paddock: true, HasBucket: true},
		"PDCK\x02\xea" + report + " more fields": {Paddock: true, Serving: true, VerifiesPasswords: true, ReadsClaims: true, RunsExtensions: true, HandsOver: true},
	} {
		got, err := ParseNotification(append(Notification{}.Append(nil, "version=0"), trailer...))
		if err != nil || got.Trailer != want {
			t.Errorf("%q reads as %+v, %v; want %+v", trailer, got.Trailer, err, want)
		}
	}
}

func TestApachesFormsOfANotification(t *testing.T) {
	const start = "00000002 0000000000000003 0000000200000005 0000000000000007"
	for form, test := range map[string]struct {
		rest  string
		epoch int64
	}{
		"28 bytes":  {"", 2},
		"40 bytes":  {"0000000000000004 00000000", 4},
		"version 1": {"0000000000000004 00000001", 4},
		"version 2": {"0000000000000004 00000002 00000009 76657273696f6e3d30", 4},
	} {
		want := Notification{Role: ensemble.Leading, Vote: Vote{Leader: 3, Zxid: 0x200000005, Epoch: test.epoch}, Round: 7}
		if got, err := ParseNotification(unhex(t, start+test.rest)); err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", form, got, err, want)
		}
	}
}

func TestMalformedNotificationsAreRefused(t *testing.T) {
	whole := Notification{}.Append(nil, "version=0")
	for name, msg := range map[string][]byte{
		"empty":            nil,
		"27 bytes":         whole[:27],
		"a cut membership": whole[:len(whole)-1],
		"a cut report":     append(whole[:len(whole):len(whole)], "PDCK\x01\x01\x00"...),
		"role 4":           Notification{Role: 4}.Append(nil, ""),
		"role -1":          Notification{Role: -1}.Append(nil, ""),
	} {
		if n, err := ParseNotification(msg); err == nil {
			t.Errorf("%s: read %+v", name, n)
		}
	}
}

func TestVotesRankByEpochThenZxidThenID(t *testing.T) {
	ranked := []Vote{{9, None, None}, {9, 8, 1}, {1, 9, 1}, {2, 9, 1}, {1, 1, 2}}
	for i, a := range ranked {
		for j, b := range ranked {
			if a.Beats(b) != (i > j) {
				t.Errorf("%+v beats %+v: %t", a, b, a.Beats(b))
			}
		}
	}
}
