package httpapi

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/subscriber"
	"github.com/feedd/feedd/feed"
	"github.com/feedd/feedd/internal/text/names"
	"github.com/feedd/feedd/server/config"
)

// parameters say what to do with each parameter of a query.
type parameters map[string]func(value string) error

// read refuses what it does not know: a mistyped filter must not pass for none.
func (p parameters) read(query string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return change.Errorf(change.InvalidArgument, "the query cannot be read (%w): percent-encode its values", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		take, known := p[strings.ReplaceAll(strings.ToLower(name), "-", "_")]
		switch {
		case !known:
			return change.Errorf(change.InvalidArgument, "there is no parameter %.80q%s", name, names.Suggestion(name, slices.Sorted(maps.Keys(p))))
		case len(values[name]) > 1:
			return change.Errorf(change.InvalidArgument, "the parameter %s is given twice: put commas between a list's items", name)
		}
		if err := take(values[name][0]); err != nil {
			reason := change.ReasonOf(err)
			if reason == "" {
				reason = change.InvalidArgument
			}
			return &change.Error{Reason: reason, Err: fmt.Errorf("%s: %w", name, err)}
		}
	}
	return nil
}

// subscription returns the parameters that fill a request, as those of gRPC's Subscribe do.
func subscription(request *subscriber.Request) parameters {
	return parameters{
		"from": position(&request.From), "to": position(&request.To), "branch": text(&request.Branch), "filter": text(&request.Filter),
		"key": list(&request.Key), "columns": list(&request.Columns), "exclude_columns": list(&request.ExcludeColumns),
		"net":    flag(func(on bool) { request.Net = on }),
		"upsert": flag(func(on bool) { request.Upsert = &on }), "catch_up": flag(func(on bool) { request.CatchUp = &on }),
		"verify_rewrites":       flag(func(on bool) { request.VerifyRewrites = &on }),
		"reset_on_lost_history": flag(func(on bool) { request.ResetOnLostHistory = &on }),
		"ops": func(value string) error {
			for _, name := range items(value) {
				op, err := change.ParseOp(name)
				if request.Ops = append(request.Ops, op); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func position(into *feed.Position) func(string) error {
	return func(value string) (err error) {
		// An unencoded "+" in a time's zone arrives as a space.
		if clock, zone, found := strings.Cut(value, " "); found && strings.Contains(clock, "T") && strings.Trim(zone, "0123456789:") == "" {
			value = clock + "+" + zone
		}
		*into, err = feed.ParsePosition(value, time.Now())
		return err
	}
}

func text(into *string) func(string) error {
	return func(value string) error { *into = value; return nil }
}

func list(into *[]string) func(string) error {
	return func(value string) error { *into = items(value); return nil }
}

func items(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
}

// flag takes a parameter without a value as true.
func flag(set func(bool)) func(string) error {
	return func(value string) (err error) {
		on := true
		if value != "" {
			on, err = config.ParseBool(value)
		}
		set(on)
		return err
	}
}

func count(into *int, most int) func(string) error {
	return func(value string) (err error) {
		if *into, err = strconv.Atoi(value); err != nil || *into < 0 || *into > most {
			return fmt.Errorf("%.40q is not a number from 0 to %d", value, most)
		}
		return nil
	}
}
