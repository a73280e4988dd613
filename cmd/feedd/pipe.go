package main

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/feedd/feedd/internal/retry"
)

// awaitRead returns once the program at the other end of a pipe has read all that was written to it. Other outputs hold nothing back.
func awaitRead(ctx context.Context, out io.Writer) error {
	pipe, isFile := out.(*os.File)
	for polls := (retry.Policy{First: 50 * time.Microsecond, Longest: 50 * time.Millisecond}).Start(); isFile; {
		if waiting, err := unread(pipe); waiting == 0 || err != nil {
			return err
		}
		pause, _ := polls.Next(nil)
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}
