package main

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding"
)

const listingFormatHelp = "table or jsonl (default table on a terminal, else jsonl)"

// listing prints records as aligned columns for people, or as JSON lines for programs.
type listing struct {
	out     *bufio.Writer
	columns *tabwriter.Writer // nil for JSON
	err     error
}

func newListing(out io.Writer, formatName string, headings ...string) (*listing, error) {
	format, _ := encoding.ForOutput(out)
	if formatName != "" {
		format, _ = encoding.ParseFormat(formatName)
	}
	l := &listing{out: bufio.NewWriter(out)}
	switch format {
	case encoding.Table:
		l.columns = tabwriter.NewWriter(l.out, 0, 0, 2, ' ', 0)
		l.add(nil, headings...)
	case encoding.JSONL:
	default:
		return nil, change.Errorf(change.InvalidArgument, "%q is not a format for a list: use table or jsonl", formatName)
	}
	return l, nil
}

// add prints the record, if there is one, or its cells. An error waits for close.
func (l *listing) add(record any, cells ...string) {
	if l.err != nil {
		return
	}
	if l.columns == nil {
		if record != nil {
			l.err = json.NewEncoder(l.out).Encode(record)
		}
		return
	}
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = printable(cell)
	}
	_, l.err = io.WriteString(l.columns, strings.Join(shown, "\t")+"\n")
}

func (l *listing) close() error {
	if l.err == nil && l.columns != nil {
		l.err = l.columns.Flush()
	}
	if l.err != nil {
		return l.err
	}
	return l.out.Flush()
}
