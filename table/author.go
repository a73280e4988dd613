package table

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
)

// WAPID is the summary's entry that names a staged commit.
const WAPID = "wap.id"

// An author goes into every commit event, which must fit a header of NATS.
const maxAuthorText, maxAuthorProperties = 1 << 10, 4 << 10

// appIDs are the entries in which engines that do not name themselves have the ID of their application.
var appIDs = [][2]string{{"spark", "spark.app.id"}, {"flink", "flink.job-id"}, {"trino", "trino_query_id"}}

// bookkeeping matches the entries that Iceberg's libraries write by themselves. Those of partitions spell their values.
var bookkeeping = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(operation|iceberg-version|entries-processed|manifests-\w+|changed-partition-count|partition-summaries-included|replace-partitions|` +
		`(added|removed|deleted|total)-(records|dvs|files-size|(data|duplicate|(equality-|position-)?delete)-files|(equality|position)-deletes)|` +
		`partitions\.(?s:.*)|spark\.[a-z-]+\.num-[a-z-]+)$`)
})

// Author returns nil if the summary tells nothing of its writer. Secrets are masked. Free text may quote
// any value of the table, so for a reader that may not see them all, only the entries that are IDs are kept.
func (s *Snapshot) Author(withholds bool) *change.Author {
	summary := s.Summary()
	take := func(name string) string {
		defer delete(summary, name)
		return shorten(redact.Property(name, summary[name]))
	}
	author := change.Author{Engine: take("engine-name"), EngineVersion: take("engine-version"), AppID: take("app-id")}
	for _, known := range appIDs {
		if id := take(known[1]); id != "" {
			author.Engine, author.AppID = cmp.Or(author.Engine, known[0]), cmp.Or(author.AppID, id)
		}
	}
	// The shortest come first, so that a large one crowds out no other.
	bySize := func(a, b string) int { return cmp.Or(len(a)+len(summary[a])-len(b)-len(summary[b]), cmp.Compare(a, b)) }
	room, properties := maxAuthorProperties, map[string]string{}
	for _, name := range slices.SortedFunc(maps.Keys(summary), bySize) {
		isID := name == WAPID || name == "published-wap-id" || name == "source-snapshot-id"
		if bookkeeping().MatchString(name) || withholds && !isID {
			continue
		}
		value := take(name)
		if room -= len(name) + len(value); room >= 0 {
			properties[shorten(name)] = value
		}
	}
	if len(properties) > 0 {
		author.Properties = properties
	} else if author.Engine+author.EngineVersion+author.AppID == "" {
		return nil
	}
	return &author
}

func shorten(text string) string {
	if len(text) > maxAuthorText {
		text = text[:maxAuthorText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
