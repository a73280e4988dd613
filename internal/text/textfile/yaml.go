package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// syntaxError matches the parser's fixed messages. Its others quote the text, which may be a secret.
var syntaxError = regexp.MustCompile(`^(line \d+: |did not find |could not find |found |control characters |[a-z ]+ not allowed in this context$)`)

// ExplainYAML words a YAML parser's syntax error to follow a file's name and a comma, with the likely mistake in the text.
func ExplainYAML(err error, text []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, found := strings.CutPrefix(message, "unknown anchor '"); found {
		name, _, _ := strings.Cut(rest, "'")
		return fmt.Errorf("line %d: a value that starts with * needs quotes, unless it names an &anchor above", lineOf(text, "*"+name))
	}
	if !syntaxError.MatchString(message) {
		message = "which is not valid YAML: a tag, a key or an anchor cannot be used, so put quotes around text that starts with !, & or *"
	} else if !strings.HasPrefix(message, "line ") {
		message = "which is not valid YAML: " + message
	}
	has := func(part string) bool { return bytes.Contains(text, []byte(part)) }
	switch {
	case has("\n\t"):
		return fmt.Errorf("%s: indent with spaces, not tabs", message)
	case has("\u00a0"):
		return fmt.Errorf("%s: line %d has a no-break space, as text from a web page may: type a plain one", message, lineOf(text, "\u00a0"))
	case bytes.HasPrefix(text, []byte("```")) || has("\n```"):
		return fmt.Errorf("%s: remove the lines that start with ```", message)
	case has(" *") || has("[*"):
		return fmt.Errorf("%s: a value that starts with * needs quotes", message)
	default:
		return errors.New(message)
	}
}

func lineOf(text []byte, part string) int {
	before, _, _ := bytes.Cut(text, []byte(part))
	return 1 + bytes.Count(before, []byte("\n"))
}
