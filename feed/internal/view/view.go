// Package view binds what a reader asks to see of a table to field IDs, and fits that to each schema that the table has had.
//
// A [View] has names. A [Binding] has the IDs that they stood for when the reader began, and a [Shape] is a binding in one schema.
package view

import (
	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/differ"
)

// View chooses what a reader sees of a table. With a cursor, it decides every event.
// Its names bind to field IDs when a reader opens. One that the table no longer has means the only field that ever had it.
type View struct {
	// Key pairs removed and added rows into updates.
	Key []string `json:"key,omitempty"`
	// DefaultKey stands in for an empty Key, if Columns has all of it.
	DefaultKey []string `json:"default_key,omitempty"`
	// Columns are the columns to deliver, in order. None means all.
	Columns []string `json:"columns,omitempty"`
	// Exclude are columns to leave out of those. Unlike the others that a view names, they may be dropped.
	Exclude []string `json:"exclude,omitempty"`
	// Withhold names fields, by any name they ever had, by ID or as "ID@UUID", that the reader may neither see nor use.
	Withhold []string `json:"withhold,omitempty"`
	// Filter is a condition such as "origin = 'LHR' AND delay_min > 30".
	Filter string `json:"filter,omitempty"`
	// Ops are the row operations to deliver. None means all.
	Ops []change.Op `json:"ops,omitempty"`
	// Upsert delivers equality deletes as keys alone, and reads no old rows.
	Upsert bool `json:"upsert,omitempty"`
	// TrustCompactions takes a replace commit to change no row, and so reads none of its files.
	TrustCompactions bool `json:"trust_compactions,omitempty"`
	// Part, if set, is the share of each step to deliver.
	Part differ.Part `json:"part,omitzero"`
}
