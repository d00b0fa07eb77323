package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func (m *machine) view(route string, headers ...string) adminReply {
	return ask(m.t, &http.Transport{}, "http://"+m.AdminAddr()+"/console/api/v1/"+route, nil, headers...)
}

func TestConsoleIsWhereTheLogSaysUnlessItIsOff(t *testing.T) {
	t.Parallel()
	get := func(m *machine, path string) adminReply {
		return ask(t, &http.Transport{}, "http://"+m.AdminAddr()+path, nil)
	}
	m := newMachine(t, withAdmin(nil)).start()
	m.awaitLog("url=http://" + m.AdminAddr() + "/console/")
	get(m, "/").want(http.StatusFound)
	for _, reply := range []adminReply{get(m, "/console/").want(http.StatusOK), m.view("server", "Origin", "http://other.test")} {
		h := reply.header
		if policy := h.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") ||
			!strings.Contains(policy, "frame-ancestors 'none'") || h.Get("X-Content-Type-Options") != "nosniff" ||
			h.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("the headers are %v", h)
		}
	}
	ask(t, &http.Transport{}, "http://"+m.AdminAddr()+"/console/api/v1/znode?path=/", []byte{}).want(http.StatusMethodNotAllowed)

	off := newMachine(t, withAdmin(settings{"admin.console.enabled": "false"})).start()
	get(off, "/console/").want(http.StatusNotFound)
	off.view("server").want(http.StatusNotFound)

	displaced := newMachine(t, withAdmin(settings{"admin.commandURL": "/console"})).start()
	displaced.awaitLog("the console would be there")
	get(displaced, "/console/ruok").shows("ruok", "command")
	newMachine(t, withAdmin(settings{"admin.commandURL": "/"})).start().view("server").shows("standalone", "role")
}

func TestConsolePagesChildrenAndCutsValues(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	s, value := m.dial(), strings.Repeat("\xff", 100_000)
	s.do(create("/q", value))
	for name := range strings.FieldsSeq("c1 a b2 e d b1") {
		s.do(proto.Request{Op: proto.OpCreate, Path: "/q/" + name, ACL: create("", "").ACL})
	}
	page := m.view("znode/children?path=/q&limit=2&after=a")
	page.shows("b1", "items", 0, "name")
	page.shows("b2", "items", 1, "name")
	page.shows(3, "more")
	m.view("znode/children?path=/q&prefix=c").shows("c1", "items", 0, "name")
	m.view("znode?path=/q/a").shows(nil, "preview")
	if preview := m.view("znode?path=/q").at("preview"); len(preview) != 87384 {
		t.Errorf("the preview is %d bytes of base64, and not that of 64 KiB", len(preview))
	}
	if got := m.view("znode/data?path=/q").want(http.StatusOK); string(got.body) != value {
		t.Errorf("the download has %d bytes", len(got.body))
	}
	for _, bad := range []string{"znode", "znode?path=q", "watches?limit=0", "watches?limit=1001", "sessions/me", "sessions?after=me", "watches?prefix=%zz"} {
		m.view(bad).want(http.StatusBadRequest).shows("bad-request", "error")
	}
	m.view("znode?path=/r").want(http.StatusNotFound).shows("no-node", "error")
	m.view("sessions/0x1").want(http.StatusNotFound).shows("no-session", "error")
	m.view("znodes").want(http.StatusNotFound).shows("no-route", "error")
}

func TestConsoleEndsAListOfLongNamesEarly(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	s, long := m.dial(), strings.Repeat("x", 600_000)
	s.do(create("/q", ""))
	for _, name := range []string{"a" + long, "b" + long, "c", "d" + long} {
		s.do(create("/q/"+name, ""))
	}
	m.view("znode/children?path=/q").shows(2, "more")
	rest := m.view("znode/children?path=/q&after=by")
	rest.shows("c", "items", 0, "name")
	rest.shows(0, "more")
}

func TestConsolePagesSessionsAndSaysWhatEachDidLast(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	reader, writer := m.dial(), m.dial()
	reader.do(getData("/"))
	writer.do(create("/a", ""))
	first := m.view("sessions?limit=1")
	first.shows(fmt.Sprintf("%#x", reader.Handshake.Session), "items", 0, "id")
	first.shows("getData", "items", 0, "connection", "lastOperation")
	first.shows(1, "more")
	second := m.view("sessions?after=" + first.at("items", 0, "id"))
	second.shows(0, "more")
	m.view("sessions/"+second.at("items", 0, "id")).shows("create", "connection", "lastOperation")
}

// fieldsOf lists each field of a JSON value, by its path and with its type.
func fieldsOf(path string, value any) (fields []string) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			fields = append(fields, fieldsOf(path+"."+name, field)...)
		}
	case []any:
		for _, item := range value {
			fields = append(fields, fieldsOf(path+"[]", item)...)
		}
	default:
		return []string{fmt.Sprintf("%s %T", path, value)}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

func TestConsoleGivesTheFieldsOfItsSample(t *testing.T) {
	t.Parallel()
	bucket, _ := newSealedBucket(t)
	m := bucket.machine(withAdmin(nil)).start()
	s := m.dial()
	s.do(proto.Request{Op: proto.OpCreate, Path: "/lock", Data: []byte("held"), ACL: create("", "").ACL, Mode: proto.Ephemeral})
	s.do(proto.Request{Op: proto.OpGetData, Path: "/lock", Watch: true})

	m.awaitShipped()

	text, err := os.ReadFile("testdata/formats/console-v1.json")
	bucket.check(err)
	var samples map[string]any
	bucket.check(json.Unmarshal(text, &samples))
	for route, sample := range samples {
		var answer any
		bucket.check(json.Unmarshal(m.viewAsSuper(strings.Replace(route, "ID", fmt.Sprintf("%#x", s.Handshake.Session), 1)).body, &answer))
		if got, want := fieldsOf("", answer), fieldsOf("", sample); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, and its sample %q", route, got, want)
		}
	}
}

func TestConsoleReadsTheBucketOnceForManyViewsAndAgainWhenShippingChanges(t *testing.T) {
	t.Parallel()
	bucket, _ := newSealedBucket(t)
	m := bucket.machine(withAdmin(nil)).start()
	m.awaitView("server", "shipping", "shipping", "state")
	first := m.view("bucket").want(http.StatusOK)
	first.shows("recovered", "timelines", 1, "origin")
	first.shows(first.at("timelines", 0, "restorable", 0, "to", "zxid"), "timelines", 1, "forkedAt")
	first.shows(first.at("timelines", 1, "base"), "timelines", 1, "newestSnapshots", 0, "zxid")
	m.view("bucket").want(http.StatusOK).shows(first.at("asOf"), "asOf")

	m.link.inject(bucketDown)
	m.awaitView("server", "other", "shipping", "fault")
	reply := m.view("bucket").want(http.StatusBadGateway)
	reply.shows("bucket-failed", "error")
	reply.lacks(errBucketDown.Error())
	m.awaitLog("the console cannot read the bucket")

	m.link.inject(nil)
	m.awaitView("server", "shipping", "shipping", "state")
	m.view("bucket").want(http.StatusOK)
}
