package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

type column struct {
	name   text
	kind   change.Kind
	format values.Appender
}

func (c column) alignsRight() bool {
	return slices.Contains([]change.Kind{change.Int, change.Long, change.Float, change.Double, change.Decimal}, c.kind)
}

// spell returns a value's text, in which null differs from every string.
func (c column) spell(data arrow.Array, at int) (string, error) {
	if values.IsNull(data, at) {
		return "null", nil
	}
	if strs, ok := data.(*array.String); ok {
		value := strs.Value(at)
		if value == "" || value == "null" || value != strings.TrimSpace(value) || value[0] == '"' {
			return `"` + value + `"`, nil
		}
		return value, nil
	}
	spelled, err := c.format(nil, data, at)
	//exhaustive:ignore
	switch c.kind {
	case change.Time, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		return shortTime(string(spelled)), err
	default:
		return cmp.Or(string(spelled), `""`), err
	}
}

// shortTime drops the zeros that end a fraction.
func shortTime(iso string) string {
	local, zoned := strings.CutSuffix(iso, "Z")
	local = strings.Replace(strings.TrimSuffix(strings.TrimRight(local, "0"), "."), "T", " ", 1)
	if zoned {
		return local + "Z"
	}
	return local
}

// show copies the text out of its batch, and keeps no more of it than a line can take.
func (w *Writer) show(spelled string) text {
	const mostBytesPerColumn = 32
	if w.width > 0 && len(spelled) > w.width*mostBytesPerColumn {
		spelled = strings.ToValidUTF8(spelled[:w.width*mostBytesPerColumn], "") + "…"
	}
	shown := visible(spelled)
	w.heldBytes += len(shown)
	return text{shown: shown, width: widthOf(shown), null: spelled == "null"}
}

func (w *Writer) hold(batch change.Batch, at int) error {
	before, after := values.Images(batch, at)
	held := row{op: batch.Ops[at], cells: make([]cell, len(w.columns))}
	for i, column := range w.columns {
		value, err := column.spell(cmp.Or(after, before).Column(i), at)
		old := value
		if err == nil && held.op == change.OpUpdate {
			old, err = column.spell(before.Column(i), at)
		}
		if err != nil {
			return fmt.Errorf("table %s, snapshot %s: column %s: %w", w.step.Table, w.step.To(), column.name.shown, err)
		}
		c := cell{value: w.show(value), changed: old != value}
		if c.changed {
			c.old, w.needs[i].changed = w.show(old), true
		}
		held.cells[i], w.needs[i].width = c, max(w.needs[i].width, c.width())
	}
	w.held = append(w.held, held)
	return nil
}

// printHeld prints the header again whenever the columns have had to move.
func (w *Writer) printHeld() {
	if len(w.held) == 0 {
		return
	}
	if widths := fit(w.needs, w.width); w.widths == nil || !slices.Equal(widths, w.widths) {
		w.widths = widths
		header := make([]cell, len(w.columns))
		for i, column := range w.columns {
			header[i].value = column.name
		}
		w.printRow(" ", dim, dim, header)
	}
	for _, held := range w.held {
		switch held.op {
		case change.OpInsert:
			w.printRow("+", green, green, held.cells)
		case change.OpDelete:
			w.printRow("-", red, red, held.cells)
		default:
			w.printRow("~", yellow, plain, held.cells)
		}
	}
	w.held, w.heldBytes = w.held[:0], 0
}

func (w *Writer) printRow(marker string, markerStyle, body style, cells []cell) {
	w.out.WriteString(gap + w.paint(markerStyle, marker))
	spaces := 1
	for i, c := range cells {
		if w.widths[i] == 0 {
			continue
		}
		if w.width > 0 {
			c = c.clipped(w.widths[i])
		}
		padding := max(0, w.widths[i]-c.width())
		if w.columns[i].alignsRight() {
			spaces, padding = spaces+padding, 0
		}
		w.out.WriteString(strings.Repeat(" ", spaces))
		switch {
		case c.changed:
			w.out.WriteString(w.paint(dim, c.old.shown+arrowText) + w.paint(bright, c.value.shown))
		case c.value.null:
			w.out.WriteString(w.paint(dim, c.value.shown))
		default:
			w.out.WriteString(w.paint(body, c.value.shown))
		}
		spaces = padding + len(gap)
	}
	w.out.WriteByte('\n')
}

// clipped shares the width between the old value and the new, either taking what the other leaves.
func (c cell) clipped(width int) cell {
	if c.changed {
		width = max(2, width-arrowWidth)
		c.old = c.old.clipped(max(width/2, width-c.value.width))
		width -= c.old.width
	}
	c.value = c.value.clipped(width)
	return c
}

func (t text) clipped(width int) text {
	if t.width > width {
		t.shown = clip(t.shown, width)
		t.width = widthOf(t.shown)
	}
	return t
}

func (w *Writer) paint(s style, words string) string {
	if !w.color || s == plain || strings.TrimSpace(words) == "" {
		return words
	}
	return "\x1b[" + string(s) + "m" + words + "\x1b[0m"
}

func nameText(name string) text {
	shown := cmp.Or(visible(name), strconv.Quote(""))
	return text{shown: shown, width: widthOf(shown)}
}
