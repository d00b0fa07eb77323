package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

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
		return errors.New("there was no answer, so nothing was changed; in a script, pass --yes")
	}
	return errors.New("nothing was changed")
}
