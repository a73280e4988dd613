package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/server/status"
)

func newStatusCommand() *cobra.Command {
	var server remote
	var format string
	var check bool
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show how a running server's tables and readers are doing",
		Args:  needs(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			list, err := newListing(command.OutOrStdout(), format, "TABLE", "READER", "STATE", "LAG", "EXPIRES IN", "NOTE")
			if err != nil {
				return err
			}
			report := status.Report{Tables: make([]status.Table, 1)}
			path, into := "/v1/status", any(&report)
			if len(args) == 1 {
				path, into = tablePath(args[0]), &report.Tables[0]
			}
			if err := server.call(command.Context(), http.MethodGet, path, into); err != nil {
				return err
			}
			listStatus(list, report)
			if err := list.close(); err != nil || !check {
				return err
			}
			if at := slices.IndexFunc(report.Tables, func(t status.Table) bool { return t.State != status.OK }); at >= 0 {
				return fmt.Errorf("table %q is %s", report.Tables[at].Name, report.Tables[at].State)
			}
			return nil
		},
	}
	command.Flags().StringVar(&format, "format", "", listingFormatHelp)
	command.Flags().BoolVar(&check, "check", false, "fail unless every table is ok")
	server.bind(command.Flags())
	return command
}

func listStatus(list *listing, report status.Report) {
	for _, t := range report.Tables {
		var notes []string
		for _, step := range t.Held {
			notes = append(notes, "holding "+describeHold(step)+": use feedd release or feedd skip")
		}
		if t.Error != nil {
			notes = append(notes, t.Error.Message)
		}
		list.add(t, t.Name, "", string(t.State), describeLag(t.LagCommits, t.LagSeconds), "", strings.Join(notes, "; "))
		// In JSON the readers are within their table.
		for _, reader := range t.Readers {
			lag := describeLag(reader.LagCommits, reader.LagSeconds)
			if reader.Pending > 0 {
				lag = plural(int64(reader.Pending), "message")
			}
			list.add(nil, "", reader.Name, string(reader.State), lag, describeSeconds(reader.ExpiresInSeconds), readerNote(reader))
		}
	}
	for _, problem := range report.Problems {
		list.add(problem, problem.Name, "", "problem", "", "", problem.Message)
	}
}

func describeLag(commits int, seconds float64) string {
	if commits == 0 {
		return "-"
	}
	return plural(int64(commits), "commit") + ", " + describeSeconds(&seconds)
}

func readerNote(reader status.Reader) string {
	switch {
	case reader.Error != nil:
		return reader.Error.Message
	case reader.WaitingFor != "":
		return "the stream is full, and waits for " + reader.WaitingFor
	case reader.HoldsStream:
		return "the publisher waits for it"
	case reader.Unprotected:
		return "unprotected: with AckNone or MaxDeliver, a message may leave the stream before it is applied"
	default:
		return describeProgress(reader.Progress)
	}
}
