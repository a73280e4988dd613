package config

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/emitter/jetstream"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/text/units"
	"github.com/feedd/feedd/table/filter"
)

// Table is one table to serve, or a pattern of them.
type Table struct {
	Table    string   `yaml:"table" doc:"A metadata file, a table's folder or URL, namespace.table, or a pattern such as sales.*."`
	Name     string   `yaml:"name" doc:"The name to serve one table under; namespace.table by default, or parent.folder for a folder."`
	Catalog  string   `yaml:"catalog" doc:"The table's catalog, if it is not the default one."`
	Prefix   string   `yaml:"prefix" doc:"Text to put before the names that a pattern finds, such as eu., to tell catalogs apart."`
	Exclude  []string `yaml:"exclude" doc:"Patterns of tables that this pattern leaves out."`
	Settings `yaml:",inline" reference:"An entry may also have any key from poll to expiry_horizon above, publish and stream; its own win."`
}

// ParseTable reads [NAME=]TABLE. An "=" after a slash or a colon belongs to the path.
func ParseTable(text string) Table {
	name, rest, found := strings.Cut(text, "=")
	if !found || name == "" || strings.ContainsAny(name, `/\:`) {
		return Table{Table: text}
	}
	return Table{Name: strings.TrimSpace(name), Table: rest}
}

// UnmarshalText reads [NAME=]TABLE.
func (t *Table) UnmarshalText(text []byte) error {
	*t = ParseTable(string(text))
	return nil
}

// Validate reports the first bad setting.
func (t Table) Validate() error {
	if strings.TrimSpace(t.Table) == "" {
		return change.Errorf(change.InvalidArgument, "the entry names no table: add a path, a URL or namespace.table")
	}
	return t.Settings.Validate()
}

// Settings say how a table is read.
type Settings struct {
	Poll             units.Duration   `yaml:"poll" doc:"How often the catalog is asked. By default every second, and less often while a table is idle, down to every 30s."`
	GuessVersion     *bool            `yaml:"guess_version" doc:"Follow the newest metadata file in the folder of a table that belongs to a catalog, although its commit may have failed."`
	Branch           string           `yaml:"branch" doc:"The branch to follow; main by default."`
	From             string           `yaml:"from" doc:"Where NATS and sinks start while they have no checkpoint; current by default."`
	Key              []string         `yaml:"key" doc:"The columns that pair a removed and an added row into an update."`
	Columns          []string         `yaml:"columns" doc:"The columns that a reader gets unless it chooses its own; all by default."`
	ExcludeColumns   []string         `yaml:"exclude_columns" doc:"The columns that a reader does not get unless it chooses its own. An update that touches only these is no change."`
	Filter           string           `yaml:"filter" doc:"The condition on rows for a reader that has none of its own."`
	Ops              []change.Op      `yaml:"ops" doc:"Which of insert, update and delete a reader gets unless it chooses; all by default."`
	Withhold         []string         `yaml:"withhold" doc:"Fields that no reader may see or filter by: any name that the field ever had, or its ID, alone or as ID@UUID with the table's UUID. A table's add to those at the top."`
	Upsert           *bool            `yaml:"upsert" doc:"Deliver equality deletes as keys alone, and read no old rows."`
	TrustCompactions *bool            `yaml:"trust_compactions" doc:"Take replace commits to change no row, and read none of their files. By default they are checked."`
	VerifyRewrites   *bool            `yaml:"verify_rewrites" doc:"The opposite of trust_compactions."`
	OnLostHistory    string           `yaml:"on_lost_history" doc:"stop, the default, ends a feed whose position has expired; reset truncates and sends today's rows." one-of:"stop,reset"`
	MaxStepRows      int64            `yaml:"max_step_rows" doc:"Hold a larger step until it is released; by default, and at -1, none is held."`
	Protect          *bool            `yaml:"protect" doc:"Tag the snapshots that NATS, sinks and named subscriptions still need, so that expiry leaves them. This writes to the table."`
	ProtectFor       units.Duration   `yaml:"protect_for" doc:"How long a tag protects the snapshot of a reader that has stopped; 7d by default."`
	ExpiryHorizon    units.Duration   `yaml:"expiry_horizon" doc:"The age at which snapshots are expired, for warnings; by default the table's history.expire.max-snapshot-age-ms, or 5d."`
	Publish          *bool            `yaml:"publish" doc:"Publish the table to NATS; true by default."`
	Stream           jetstream.Config `yaml:"stream"`
}

// Validate reports the first bad setting.
func (s Settings) Validate() error {
	if _, err := feed.ParsePosition(s.From, time.Now()); err != nil {
		return err
	}
	if at := slices.IndexFunc(s.Ops, func(op change.Op) bool { return !op.IsRow() }); at >= 0 {
		return change.Errorf(change.InvalidArgument, "%q is not a row operation: use insert, update or delete", s.Ops[at])
	}
	if err := s.Stream.Validate(); err != nil || strings.TrimSpace(s.Filter) == "" {
		return err
	}
	_, err := filter.Parse(s.Filter)
	return err
}

// Over returns the settings, with those of base wherever they have none.
func (s Settings) Over(base Settings) Settings {
	withheld := slices.Concat(base.Withhold, s.Withhold)
	// The two say one thing, so either takes the place of both.
	if s.TrustCompactions != nil || s.VerifyRewrites != nil {
		base.TrustCompactions, base.VerifyRewrites = nil, nil
	}
	fillZeros(reflect.ValueOf(&s).Elem(), reflect.ValueOf(base))
	s.Withhold = withheld
	return s
}

func fillZeros(own, base reflect.Value) {
	switch {
	case own.IsZero():
		own.Set(base)
	case own.Kind() == reflect.Struct && !isText(own):
		for i := range own.NumField() {
			if own.Type().Field(i).IsExported() {
				fillZeros(own.Field(i), base.Field(i))
			}
		}
	}
}

// Options returns what the settings ask of a reader that starts now.
func (s Settings) Options() (feed.Options, error) {
	from, err := feed.ParsePosition(s.From, time.Now())
	return feed.Options{
		View: feed.View{
			DefaultKey: s.Key, Columns: s.Columns, Exclude: s.ExcludeColumns, Withhold: s.Withhold, Filter: s.Filter, Ops: s.Ops,
			Upsert: isSet(s.Upsert), TrustCompactions: s.trustsCompactions(),
		},
		Branch: s.Branch, From: from, ResetOnLostHistory: s.OnLostHistory == "reset",
	}, err
}

// Reading returns only the settings that [Settings.Options] looks at, so that a change to another restarts no reader.
func (s Settings) Reading() Settings {
	return Settings{
		Branch: s.Branch, From: s.From, Key: s.Key, Columns: s.Columns, ExcludeColumns: s.ExcludeColumns, Filter: s.Filter, Ops: s.Ops, Withhold: s.Withhold,
		Upsert: s.Upsert, TrustCompactions: new(s.trustsCompactions()), OnLostHistory: s.OnLostHistory,
	}
}

// Published reports whether the table goes to NATS, if the server has NATS.
func (s Settings) Published() bool { return s.Publish == nil || *s.Publish }

// Guesses reports whether a folder without a pointer of its own is followed.
func (s Settings) Guesses() bool { return isSet(s.GuessVersion) }

// Protected reports whether feedd tags the table's snapshots.
func (s Settings) Protected() bool { return isSet(s.Protect) }

// trustsCompactions checks them if the two settings disagree.
func (s Settings) trustsCompactions() bool {
	if s.TrustCompactions != nil {
		return *s.TrustCompactions && !isSet(s.VerifyRewrites)
	}
	return s.VerifyRewrites != nil && !*s.VerifyRewrites
}

func isSet(flag *bool) bool { return flag != nil && *flag }
