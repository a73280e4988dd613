package bucket

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

// stalling is a server that holds each creation of the stream "slow" until it is let go.
type stalling struct {
	jetstream.JetStream
	entered, release chan struct{}
}

func (s stalling) CreateStream(_ context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	if config.Name == "slow" {
		s.entered <- struct{}{}
		<-s.release
	}
	return nil, nil
}

func TestOneStreamAtATimeSetsRoomAside(t *testing.T) {
	js, done := stalling{entered: make(chan struct{}), release: make(chan struct{})}, make(chan error)
	create := func(ctx context.Context, name string, bytes int64) error {
		_, err := CreateStream(ctx, js, jetstream.StreamConfig{Name: name, MaxBytes: bytes})
		return err
	}
	go func() { done <- create(t.Context(), "slow", 1) }()
	<-js.entered

	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, create(impatient, "bounded", 1), context.Canceled)
	require.NoError(t, create(impatient, "unbounded", 0))

	close(js.release)
	require.NoError(t, <-done)
	require.NoError(t, create(t.Context(), "bounded", 1))
}
