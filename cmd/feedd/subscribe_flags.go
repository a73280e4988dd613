package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/client"
)

// readFlags are the options that a subscriber may choose.
type readFlags struct {
	request client.Request
	ops     []string
	flags   *pflag.FlagSet
}

func (r *readFlags) bind(flags *pflag.FlagSet) {
	r.flags = flags
	request := &r.request
	flags.StringVar(&request.From, "from", "", "start after this `POSITION` (default current)")
	flags.IntVar(&request.Shards, "shards", 0, "divide the subscription by its key into `N` shards, which its workers share")
	flags.StringVar(&request.Branch, "branch", "", "the `BRANCH` to read (default the server's for the table)")
	flags.StringSliceVar(&request.Key, "key", nil, "the `COLUMNS` that pair a removed and an added row into an update")
	flags.StringSliceVar(&request.Columns, "columns", nil, "the `COLUMNS` to deliver")
	flags.StringSliceVar(&request.ExcludeColumns, "exclude-columns", nil, "leave these `COLUMNS` out, and with them the updates that touch no other")
	flags.StringVar(&request.Filter, "filter", "", "deliver only rows for which `EXPR` holds, such as \"origin = 'LHR' AND delay_min > 30\"")
	flags.StringSliceVar(&r.ops, "ops", nil, "deliver only these `OPS` of insert, update and delete")
	flags.Bool("upsert", false, "deliver equality deletes as keys alone, and read no old rows")
	flags.Bool("trust-compactions", false, "take replace commits to change no row, and read none of their files")
	flags.Bool("verify-rewrites", false, "check compactions, even if the server trusts them")
	flags.Bool("catch-up", false, "reach the head in one net step, then go commit by commit")
	flags.Bool("reset-on-lost-history", false, "when the position has expired, start again with a truncate")
}

// given tells --upsert=false, which overrides the table's setting, from no flag.
func (r *readFlags) given(name string) *bool {
	if !r.flags.Changed(name) {
		return nil
	}
	on, _ := r.flags.GetBool(name)
	return &on
}

func (r *readFlags) of(table string) (client.Request, error) {
	request := r.request
	request.Table = table
	request.Upsert, request.VerifyRewrites = r.given("upsert"), r.given("verify-rewrites")
	if trusts := r.given("trust-compactions"); trusts != nil && request.VerifyRewrites == nil {
		request.VerifyRewrites = new(!*trusts)
	}
	request.CatchUp, request.ResetOnLostHistory = r.given("catch-up"), r.given("reset-on-lost-history")
	for _, name := range r.ops {
		op, err := change.ParseOp(name)
		if err != nil {
			return request, fmt.Errorf("--ops: %w", err)
		}
		request.Ops = append(request.Ops, op)
	}
	return request, nil
}
