package rest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/watcher"
)

const planningMode = "scan-planning-mode"

// checkRestrictions refuses a table whose files its catalog does not let a client read as they are.
func (c *Catalog) checkRestrictions(name watcher.Name, result *summary) error {
	if restricts(result.Restrictions) {
		return change.Errorf(change.Unsupported, "table %q %w: it comes with read-restrictions (row filters or column masks), which feedd cannot apply: "+
			"give feedd a principal that may read the whole table, and use its filter and withhold settings", name, watcher.ErrRestricted)
	}
	if mode := cmp.Or(result.Config.First(planningMode), c.properties.First(planningMode), "client"); !strings.EqualFold(mode, "client") {
		return change.Errorf(change.Unsupported, "table %q %w: it has %s=%s, and feedd must read the table's manifests itself: "+
			"give feedd a principal for which the catalog sets %[3]s=client", name, watcher.ErrRestricted, planningMode, c.client.Quote(mode))
	}
	return nil
}

// restricts takes anything for a restriction that is not plainly none, so that a new kind is refused too.
func restricts(value any) bool {
	switch value := value.(type) {
	case nil:
		return false
	case []any:
		return len(value) > 0
	case map[string]any:
		for key, part := range value {
			if restricts(part) && (key != "required-row-filter" || !alwaysTrue(part)) {
				return true
			}
		}
		return false
	default:
		return true
	}
}

func alwaysTrue(filter any) bool {
	if expression, ok := filter.(map[string]any); ok {
		filter = expression["type"]
	}
	return slices.Contains([]any{true, "true"}, filter)
}
