package main

import (
	"context"
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOutputCountsAsReadOnlyOnceItHasLeftThePipe(t *testing.T) {
	program, out, err := os.Pipe()
	require.NoError(t, err)
	defer out.Close()
	_, err = out.WriteString("two rows")
	require.NoError(t, err)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	_, err = io.ReadFull(program, make([]byte, 4))
	require.NoError(t, err)
	require.ErrorIs(t, awaitRead(stopped, out), context.Canceled)
	_, err = io.ReadFull(program, make([]byte, 4))
	require.NoError(t, err)
	require.NoError(t, awaitRead(stopped, out))

	_, err = out.WriteString("unread")
	require.NoError(t, err)
	require.NoError(t, program.Close())
	require.ErrorIs(t, awaitRead(t.Context(), out), syscall.EPIPE)
}
