package health

import "time"

// SessionState is what one member knows of a session.
type SessionState struct {
	Connection *Connection `json:"connection,omitempty"` // Nil unless it is to that member.
	// ExpiresInMs is known only to the member that will expire it.
	ExpiresInMs *int64 `json:"expiresInMs,omitempty"`
}

// Connection is a session's to a member.
type Connection struct {
	Client        string    `json:"client"`
	Established   time.Time `json:"established"`
	TimeoutMs     int64     `json:"timeoutMs"`
	Received      int64     `json:"received"`
	Sent          int64     `json:"sent"`
	Queued        int       `json:"queued"`
	LastOperation string    `json:"lastOperation,omitempty"`
	MeanLatencyMs float64   `json:"meanLatencyMs"`
}

// MaxWatchers bounds the limit of a [WatcherQuery].
const MaxWatchers = 1024

// WatcherQuery asks for a page of the sessions that watch a path, by id.
type WatcherQuery struct {
	Path string `json:"path"`
	// The page has the first ids after Cursor or, with IsBackward, the last up to and including it.
	Cursor     SessionID `json:"cursor"`
	IsBackward bool      `json:"isBackward,omitempty"`
	// Search is a part of the id or of the address.
	Search string `json:"search,omitempty"`
	Limit  int    `json:"limit"`
}

// Watchers is one member's answer to a [WatcherQuery].
type Watchers struct {
	Items []Watcher `json:"items"`
	// More counts those after the cursor that Items lacks.
	More int `json:"more"`
}

// Watcher is a session that watches a path.
type Watcher struct {
	ID     SessionID `json:"id"`
	Member *int64    `json:"member,omitempty"`
	Client string    `json:"client"`
	Kinds  []string  `json:"kinds"`
}
