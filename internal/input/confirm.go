package input

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrDeclined means that the operator did not agree to a plan.
var ErrDeclined = errors.New("nothing was changed")

// Confirm asks whether to go on, and returns nil only for a yes.
func Confirm(ctx context.Context, prompt io.Writer, from io.Reader) error {
	fmt.Fprint(prompt, "Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() { // A read cannot be cancelled, and Ctrl-C must work.
		line, _ := bufio.NewReader(from).ReadString('\n') // What came before an error still counts.
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	switch word := strings.ToLower(strings.TrimSpace(answer)); {
	case word == "y" || word == "yes":
		return nil
	case answer == "":
		fmt.Fprintln(prompt)
		return fmt.Errorf("there was no answer, so %w; in a script, pass --yes", ErrDeclined)
	}
	return ErrDeclined
}
