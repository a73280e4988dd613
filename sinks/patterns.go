package sinks

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/sinks/internal/opensearch"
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

// template returns the setting that says where in its destination a table goes, and what makes a table's name fit to stand there.
func (c Config) template() (setting, text string, fit func(string) string) {
	same := func(part string) string { return part }
	switch c.kind() {
	case typeFiles:
		return "path", c.Path, func(part string) string {
			return escape(part, func(r rune) bool { return !strings.ContainsRune(`/\:?#%`, r) && strings.Trim(part, ".") != "" })
		}
	case typeWebhook:
		return "url", c.url(), func(part string) string { return strings.ReplaceAll(url.QueryEscape(part), "+", "%20") }
	case typeKafka:
		return "topic", cmp.Or(c.Topic, "{name}"), func(part string) string {
			return escape(part, func(r rune) bool {
				return strings.ContainsRune("._-0123456789", r) || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
			})
		}
	case typeOpenSearch:
		return "index", cmp.Or(c.Index, "{name}"), func(part string) string {
			return escape(strings.ToLower(part), func(r rune) bool { return !strings.ContainsRune(opensearch.Forbidden, r) })
		}
	case typeValkey:
		return "prefix", cmp.Or(c.Prefix, "{name}:"), func(part string) string { return escape(part, func(r rune) bool { return r != ':' }) }
	default:
		return "target_table", cmp.Or(c.TargetTable, "{table}"), same
	}
}

// escape spells a character that may not stand as "x" and its number, then "_".
func escape(part string, allowed func(rune) bool) string {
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

// target fills the template in.
func (c Config) target() string {
	_, text, fit := c.template()
	dot := strings.LastIndexByte(c.Table, '.')
	return strings.NewReplacer("{name}", fit(c.Table), "{namespace}", fit(c.Table[:max(dot, 0)]), "{table}", fit(c.Table[dot+1:])).Replace(text)
}

// checkTemplate lets only a webhook, whose batches name their table, take all tables in one place.
func (c Config) checkTemplate() error {
	setting, text, _ := c.template()
	if c.kind() == typeWebhook || text == "" || strings.Contains(text, "{name}") || strings.Contains(text, "{table}") {
		return nil
	}
	return invalid("every table of the pattern would go to the same %s: put {name} or {table} in it", setting)
}
