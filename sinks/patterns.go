package sinks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/feedd/feedd/internal/text/names"
)

// IsPattern reports whether the sink stands for one on each table that matches.
func (c Config) IsPattern() bool { return names.IsPattern(c.Table) && !c.matched }

// Covers reports whether the sink reads a served table.
func (c Config) Covers(table string) bool {
	return c.Table == table || c.IsPattern() && names.Patterns{Include: []string{c.Table}, Exclude: c.Exclude}.Match(table)
}

// Of returns a table's sinks. Of several with one name, the one that names the table counts, or else the first pattern.
func Of(all []Config, table string) (own []Config) {
	for _, exact := range []bool{true, false} {
		for _, c := range all {
			if c.Covers(table) && (c.Table == table) == exact && !slices.ContainsFunc(own, func(other Config) bool { return other.Name == c.Name }) {
				own = append(own, c.forTable(table))
			}
		}
	}
	return own
}

func (c Config) forTable(table string) Config {
	c.Table, c.Exclude, c.matched = table, nil, true
	return c
}

// escaping returns a function that spells each character which may not stand as "x" and its number, then "_".
func escaping(allowed func(rune) bool) func(string) string {
	return func(part string) string {
		var out strings.Builder
		for _, r := range part {
			if r >= ' ' && allowed(r) {
				out.WriteRune(r)
			} else {
				fmt.Fprintf(&out, "x%02x_", r)
			}
		}
		return out.String()
	}
}

func noneOf(characters string) func(rune) bool {
	return func(r rune) bool { return !strings.ContainsRune(characters, r) }
}

// escapePath also escapes a name that has only dots, which would lead out of the folder.
func escapePath(part string) string {
	if strings.Trim(part, ".") == "" {
		return escaping(noneOf("."))(part)
	}
	return escaping(noneOf(`/\:?#%`))(part)
}

// target fills in the template of the sink's type.
func (c Config) target() string {
	t, dot := c.sinkType(), strings.LastIndexByte(c.Table, '.')
	return strings.NewReplacer("{name}", t.escape(c.Table), "{namespace}", t.escape(c.Table[:max(dot, 0)]), "{table}", t.escape(c.Table[dot+1:])).Replace(t.template)
}

// checkTemplate refuses a pattern whose tables would all go to one place, where they could not be told apart.
func (c Config) checkTemplate() error {
	t := c.sinkType()
	if t.namesTables || t.template == "" || strings.Contains(t.template, "{name}") || strings.Contains(t.template, "{table}") {
		return nil
	}
	return invalid("every table of the pattern would go to the same %s: put {name} or {table} in it", t.setting)
}
