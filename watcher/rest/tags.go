package rest

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/table"
	"github.com/feedd/feedd/watcher"
	"github.com/feedd/feedd/watcher/internal/retag"
	"github.com/feedd/feedd/watcher/internal/web"
)

type object = map[string]any

// CheckTags implements [watcher.TagChecker]. S3 Tables has an endpoint of its own, and is also reached through Glue's.
func (c *Catalog) CheckTags(_ context.Context, name watcher.Name) error {
	warehouse := c.given.First("warehouse")
	if c.sigV4 != nil && c.sigV4.Service == "s3tables" || strings.Contains(warehouse, ":s3tables:") || strings.Contains(warehouse, "s3tablescatalog/") {
		return watcher.S3TablesError(name)
	}
	return nil
}

// SetTags implements [watcher.Tagger]. It asserts nothing about branches, so writers' commits do not conflict with it.
func (c *Catalog) SetTags(ctx context.Context, name watcher.Name, uuid [16]byte, add map[string]watcher.Tag, remove []string) error {
	if len(add) > 0 {
		if err := c.CheckTags(ctx, name); err != nil {
			return err
		}
	}
	wanted := retag.Request{Name: name, UUID: uuid, Add: add, Remove: remove}
	return wanted.Retry(ctx, func() error {
		current, err := c.Load(ctx, name, nil)
		if err != nil {
			return err
		}
		changes, err := wanted.Plan(current)
		if err != nil || changes.None() {
			return err
		}
		request := web.Request{
			Action: fmt.Sprintf("commit tags to table %q", name), Method: http.MethodPost, URL: c.tableURL(name),
			Body: commitBody(name, current, changes), Commit: true,
		}
		response, _, err := c.negotiate(ctx, name, request, plainFirst(c.delegations()))
		switch {
		case err != nil || response.Status == http.StatusOK:
			return err
		case response.Status == http.StatusConflict:
			return retag.ErrLostRace
		case response.Status == http.StatusBadRequest && c.expiredMeanwhile(ctx, wanted):
			return retag.ErrLostRace
		default:
			return c.client.Refusal(request, response)
		}
	})
}

func (c *Catalog) expiredMeanwhile(ctx context.Context, wanted retag.Request) bool {
	current, err := c.Load(ctx, wanted.Name, nil)
	if err == nil {
		_, err = wanted.Plan(current)
	}
	return change.ReasonOf(err) == change.LostHistory
}

func commitBody(name watcher.Name, current *table.Table, changes retag.Changes) object {
	requirements := []object{{"type": "assert-table-uuid", "uuid": uuid.UUID(current.UUID())}}
	var updates []object
	update := func(tag string, fields object) {
		requirement := object{"type": "assert-ref-snapshot-id", "ref": tag, "snapshot-id": nil}
		if old, exists := current.Refs()[tag]; exists {
			requirement["snapshot-id"] = old.SnapshotID
		}
		fields["ref-name"] = tag
		requirements, updates = append(requirements, requirement), append(updates, fields)
	}
	for _, ref := range changes.Set {
		fields := object{"action": "set-snapshot-ref", "type": ref.Type, "snapshot-id": ref.Snapshot}
		if ref.MaxAgeMS > 0 {
			fields["max-ref-age-ms"] = ref.MaxAgeMS
		}
		update(ref.Name, fields)
	}
	for _, tag := range changes.Remove {
		update(tag, object{"action": "remove-snapshot-ref"})
	}
	return object{"identifier": object{"namespace": name.Namespace, "name": name.Table}, "requirements": requirements, "updates": updates}
}
