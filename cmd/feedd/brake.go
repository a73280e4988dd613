package main

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/feedd/feedd/delivery/brake"
	"github.com/feedd/feedd/server/httpapi"
)

func newBrakeCommands() []*cobra.Command {
	return []*cobra.Command{
		newPauseCommand("pause", "Hold every reader of a served table", "paused"),
		newPauseCommand("resume", "Let the readers of a paused table go on", "resumed"),
		newDecisionCommand("release", "Send a step that is held for its size", "released"),
		newDecisionCommand("skip", "Go past a held step by one net step to the head", "once a commit follows it, a net step replaces"),
	}
}

func newPauseCommand(verb, short, done string) *cobra.Command {
	var server remote
	command := &cobra.Command{
		Use: verb + " NAME", Short: short, Args: needs(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			var state brake.State
			if err := server.call(command.Context(), http.MethodPost, tablePath(args[0])+"/"+verb, &state); err != nil {
				return err
			}
			_, err := fmt.Fprintln(command.ErrOrStderr(), done, printable(args[0]))
			return err
		},
	}
	server.bind(command.Flags())
	return command
}

func newDecisionCommand(verb, short, done string) *cobra.Command {
	var server remote
	var snapshot string
	command := &cobra.Command{
		Use: verb + " NAME", Short: short, Args: needs(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			var decided httpapi.Decided
			err := server.call(command.Context(), http.MethodPost, tablePath(args[0])+"/"+verb+"?snapshot_id="+url.QueryEscape(snapshot), &decided)
			for _, step := range decided.Steps {
				_, _ = fmt.Fprintln(command.ErrOrStderr(), done, printable(describeHold(step)))
			}
			return err
		},
	}
	command.Flags().StringVar(&snapshot, "snapshot", "", "only the step that ends at the snapshot with this `ID` (default all that are held)")
	server.bind(command.Flags())
	return command
}

func describeHold(step brake.Hold) string {
	return fmt.Sprintf("the %s step to snapshot %s, of up to %s", step.Step, step.To, plural(step.Rows, "row"))
}
