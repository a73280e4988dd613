package natsgate

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parse(text string) (operation, error) {
	return (&parser{reader: bufio.NewReaderSize(strings.NewReader(text), maxLine), limit: maxRequest}).next()
}

func TestBadOperationsAreRefused(t *testing.T) {
	for text, want := range map[string]error{
		"PUB a 1\r\nab\r\n":                errMalformed,
		"PUB 0\r\n\r\n":                    errMalformed,
		"PUB a -1\r\n":                     errMalformed,
		"HPUB a 5 2\r\nab\r\n":             errMalformed,
		"PUB a 9999999999\r\n":             errTooLarge,
		"SUB " + strings.Repeat("a", 5000): errLongLine,
	} {
		_, err := parse(text)
		assert.Equal(t, want, err, "%.30q", text)
	}
}

func TestBothFormsOfAcknowledgementNameTheirStream(t *testing.T) {
	for to, want := range map[string]string{
		"$JS.ACK.s.c.1.2.3.4.5": "s", "$JS.ACK._.hash.s.c.1.2.3.4.5": "s", "$JS.ACK._.hash.s.c.1.2.3.4.5.more": "s",
		"$JS.FC.s.c.x": "s", "$JS.FC._.hash.s.c.x": "s", "$JS.ACK.s.c": "", "$JS.FC.s.c.x.y": "", "feedd.db.t.insert.a": "",
	} {
		assert.Equal(t, want, acknowledged(to), to)
	}
}

// FuzzParser checks that what the gateway writes is one operation, and the one that it read.
func FuzzParser(f *testing.F) {
	for _, seed := range []string{"ping\r\n", "SUB a.> q 1\n", "pub\ta\rb 2\r\n\r\n\r\n", "HPUB a b 12 14\r\nNATS/1.0\r\n\r\nhi\r\n", "MSG a 1 0\r\n\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		op, err := parse(text)
		if err != nil || !slices.Contains([]string{"PUB", "MSG", "SUB", "UNSUB"}, op.verb) || len(text) > maxLine/2 {
			return
		}
		var written bytes.Buffer
		out := &outbox{writer: bufio.NewWriter(&written)}
		out.put(op)
		require.NoError(t, out.flush())
		in := &parser{reader: bufio.NewReader(&written), limit: maxRequest}
		again, err := in.next()
		require.NoError(t, err)
		require.Equal(t, op, again)
		require.Zero(t, in.reader.Buffered())
	})
}
