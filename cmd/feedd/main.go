// Command feedd streams the rows that each commit to an Apache Iceberg table inserted, updated and deleted.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
	// "feedd diff" keeps status 1 for rows that differ, as diff does.
	exitDiffers, exitDiffFailed = 1, 2
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root, understood := newRootCommand(), false
	// A terminal that closes may hang up twice, so that is no second signal. serve reloads instead, and nohup is obeyed.
	if command, _, _ := root.Find(os.Args[1:]); command.Name() != "serve" && !signal.Ignored(syscall.SIGHUP) {
		var stopHangups context.CancelFunc
		ctx, stopHangups = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stopHangups()
	}
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := readEnvironment(command.Flags())
		understood = err == nil
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errDiffers):
		return exitDiffers
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "feedd: interrupted before the end")
		return exitInterrupted
	case !understood:
		fmt.Fprintf(os.Stderr, "feedd: %s (see `%s --help`)\n", printable(strings.TrimSpace(err.Error())), command.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, "feedd:", printable(err.Error()))
	if command.Name() == "diff" {
		return exitDiffFailed
	}
	return exitFailed
}
