package server

import (
	"github.com/nats-io/nats.go"

	"github.com/feedd/feedd/server/served/nudge"
)

// listenForNudges has every replica poll, since any of them may have subscribers of the table.
// It never replies: a sender could name a feed's subject as the place for that.
func (s *Server) listenForNudges() error {
	if s.control == nil {
		return nil
	}
	subscription, err := s.control.Conn().Subscribe(nudge.Subject, func(message *nats.Msg) { nudge.Parse(message.Data).Apply(s.tables) })
	if err == nil {
		s.onClose(func() { _ = subscription.Unsubscribe() })
	}
	return err
}
