package base

import (
	"encoding/json"
	"testing"
)

func TestJSONKeepsItsValue(t *testing.T) {
	const text = "é \x1b\x7f\u009b\u202e\U000e0041\n"
	encoded, err := json.MarshalIndent([]string{text}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	escaped := PrintableJSON(encoded)
	if want := "[\n " + `"é \u001b\u007f\u009b\u202e\udb40\udc41\n"` + "\n]"; string(escaped) != want {
		t.Errorf("got %q, want %q", escaped, want)
	}
	var decoded []string
	if err := json.Unmarshal(escaped, &decoded); err != nil || decoded[0] != text {
		t.Errorf("it decodes to %q (%v)", decoded, err)
	}
}
