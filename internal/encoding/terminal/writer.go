// Package terminal lays a feed out for people: a heading, a table of rows and a tally for each step.
//
// "+" marks an insert, "-" a delete and "~" an update, whose changed cells read
// "old → new". Colour adds nothing that the text lacks. Nothing from a table
// reaches the terminal as a control character. Rows are held only until there
// are enough to choose the columns' widths.
package terminal

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

const (
	mostHeldRows  = 500
	mostHeldBytes = 1 << 20
)

// Writer prints events. It is for one goroutine.
type Writer struct {
	to    io.Writer
	out   bytes.Buffer
	color bool
	width int

	step *change.Step
	// schemas has that of each table's step before, to tell what changed.
	schemas map[string]*change.Schema
	columns []column
	needs   []need
	// widths are those under the header that was printed last in this step.
	widths    []int
	held      []row
	heldBytes int
}

// NewWriter returns a writer whose rows are at most width columns wide, or of any length for 0.
func NewWriter(out io.Writer, color bool, width int) *Writer {
	return &Writer{to: out, color: color, width: max(0, width), schemas: map[string]*change.Schema{}}
}

// Write prints the event, though its last rows may wait for the next event or for [Writer.Flush].
func (w *Writer) Write(e change.Event) error {
	if w.step == nil || w.step.Start != e.Step.Start || w.step.Table != e.Step.Table {
		w.begin(e.Step)
	}
	switch e.Op {
	case change.OpTruncate:
		w.note(red, "truncate: every earlier row is gone")
	case change.OpSchema:
		if held := w.schemas[e.Step.Table]; held != nil {
			w.note(cyan, "schema: "+describeChanges(held, e.Step.Schema))
		}
	case change.OpCommit:
		w.printHeld()
		w.note(dim, w.tally(e.Counts))
		if e.Step.Continues {
			w.note(dim, "the transaction goes on in the next step")
		}
		w.schemas[e.Step.Table], w.step = e.Step.Schema, nil
		return w.Flush()
	}
	for row := range e.Batch.Len() {
		if err := w.hold(e.Batch, row); err != nil {
			return err
		}
		if len(w.held) < mostHeldRows && w.heldBytes < mostHeldBytes {
			continue
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// Flush prints the rows that are held.
func (w *Writer) Flush() error {
	w.printHeld()
	_, err := w.out.WriteTo(w.to)
	return err
}

// Close prints the rows that are held.
func (w *Writer) Close() error { return w.Flush() }

func (w *Writer) begin(step *change.Step) {
	w.printHeld()
	if len(w.schemas) > 0 || w.step != nil {
		w.out.WriteByte('\n')
	}
	w.step, w.columns, w.needs, w.widths = step, nil, nil, nil
	for _, field := range step.Schema.Fields {
		name := nameText(field.Name)
		w.columns = append(w.columns, column{name: name, kind: field.Type.Kind, format: values.Text(field.Type)})
		w.needs = append(w.needs, need{width: max(1, name.width), key: slices.Contains(step.Key.FieldIDs, field.ID)})
	}
	title := step.Kind().String() + " " + step.To().String()
	if step.From().Valid && step.Kind() != change.StepCommit {
		title = step.Kind().String() + " " + step.From().String() + arrowText + step.To().String()
	}
	if !step.To().Valid {
		title += "(no snapshot)"
	}
	var details []string
	if step.Operation != "" && step.Kind() == change.StepCommit {
		details = append(details, step.Operation)
	}
	if !step.CommittedAt.IsZero() {
		details = append(details, step.CommittedAt.UTC().Format(time.DateTime+"Z"))
	}
	if details = append(details, step.Table); step.Shard.Of > 0 {
		details = append(details, fmt.Sprintf("shard %d of %d", step.Shard.Number, step.Shard.Of))
	}
	w.out.WriteString(w.paint(bold, title) + gap + w.paint(dim, visible(strings.Join(details, " · "))) + "\n")
}

func (w *Writer) note(s style, words string) {
	w.out.WriteString(gap + w.paint(s, visible(words)) + "\n")
}

func (w *Writer) tally(counts change.Counts) string {
	var parts []string
	add := func(n int64, noun, after string) {
		if n > 0 {
			parts = append(parts, count(n, noun)+after)
		}
	}
	add(counts.Inserts, "insert", "")
	add(counts.Updates, "update", "")
	add(counts.Deletes, "delete", "")
	if len(parts) == 0 {
		return "no rows changed"
	}
	add(counts.DuplicateKeys, "key", " not unique")
	var hidden int64
	for _, width := range w.widths {
		if width == 0 {
			hidden++
		}
	}
	add(hidden, "column", " not shown (widen the window, or choose with --columns)")
	return strings.Join(parts, " · ")
}
