package proto

import "fmt"

// Code is the result of a request, as its reply carries it.
type Code int32

// Codes.
const (
	OK                      Code = 0
	RuntimeInconsistency    Code = -2
	MarshallingError        Code = -5
	Unimplemented           Code = -6
	BadArguments            Code = -8
	NewConfigNoQuorum       Code = -13
	ReconfigInProgress      Code = -14
	NoNode                  Code = -101
	NoAuth                  Code = -102
	BadVersion              Code = -103
	NoChildrenForEphemerals Code = -108
	NodeExists              Code = -110
	NotEmpty                Code = -111
	SessionExpired          Code = -112
	InvalidACL              Code = -114
	AuthFailed              Code = -115
	SessionMoved            Code = -118
	NotReadOnly             Code = -119
	EphemeralOnLocalSession Code = -120
	NoWatcher               Code = -121
	ReconfigDisabled        Code = -123
	AuthRequired            Code = -124
	QuotaExceeded           Code = -125
	Throttled               Code = -127
)

var codeNames = map[Code]string{
	OK:                      "OK",
	RuntimeInconsistency:    "RuntimeInconsistency",
	MarshallingError:        "MarshallingError",
	Unimplemented:           "Unimplemented",
	BadArguments:            "BadArguments",
	NewConfigNoQuorum:       "NewConfigNoQuorum",
	ReconfigInProgress:      "ReconfigInProgress",
	NoNode:                  "NoNode",
	NoAuth:                  "NoAuth",
	BadVersion:              "BadVersion",
	NoChildrenForEphemerals: "NoChildrenForEphemerals",
	NodeExists:              "NodeExists",
	NotEmpty:                "NotEmpty",
	SessionExpired:          "SessionExpired",
	InvalidACL:              "InvalidACL",
	AuthFailed:              "AuthFailed",
	SessionMoved:            "SessionMoved",
	NotReadOnly:             "NotReadOnly",
	EphemeralOnLocalSession: "EphemeralOnLocalSession",
	NoWatcher:               "NoWatcher",
	ReconfigDisabled:        "ReconfigDisabled",
	AuthRequired:            "SessionClosedRequireAuthScheme",
	QuotaExceeded:           "QuotaExceeded",
	Throttled:               "Throttled",
}

func (c Code) String() string {
	if name, ok := codeNames[c]; ok {
		return name
	}
	return fmt.Sprintf("Code(%d)", int32(c))
}
