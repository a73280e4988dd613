package subscription

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/delivery/journal"
)

// send gives the reader a whole step, and returns its last cursor and receipt.
func (s scene) send(reader *Reader, kind change.StepKind, from, to int64) (change.Cursor, string) {
	end := place(from, to, 1, true)
	end.Kind = kind
	require.NoError(s, reader.Sending(s.Context(), end.Start()))
	return end, reader.Receipt(end)
}

func (s scene) owed() []change.Cursor {
	j, err := journal.Load(s.Context(), s.store, keyOf(table, name, 0))
	require.NoError(s, err)
	return journal.Starts(j.Pending())
}

func through(kind change.StepKind, snapshot int64) change.Cursor {
	return change.Cursor{View: 1, Kind: kind, To: change.SnapshotRef{ID: snapshot, Valid: true}}
}

func TestAWayThatComesBackToASnapshotIsOwedWhole(t *testing.T) {
	play(t, func(s scene) {
		first, _ := s.attach(s.a, Claim{Server: "a"})
		s.send(first, change.StepCommit, 1, 2)
		s.send(first, change.StepCommit, 2, 3)
		s.send(first, change.StepRollback, 3, 1)
		s.send(first, change.StepCommit, 1, 2)
		first.Close()

		second, _ := s.attach(s.a, Claim{Server: "a"})
		s.send(second, change.StepCommit, 1, 2)
		second.Close()
		third, _ := s.attach(s.a, Claim{Server: "a"})
		require.Equal(s, []change.Cursor{through(change.StepCommit, 3), through(change.StepRollback, 1), through(change.StepCommit, 2)}, third.pending)
	})
}

func TestStepsPastTheLimitLeaveAGapUntilTheyAreAcknowledged(t *testing.T) {
	play(t, func(s scene) {
		reader, _ := s.attach(s.a, Claim{Server: "a"})
		first, firstReceipt := s.send(reader, change.StepNet, 1, 2)
		second, secondReceipt := s.send(reader, change.StepNet, 2, 3)
		for from := range int64(maxPending) {
			s.send(reader, change.StepNet, from+3, from+4)
		}
		s.acknowledge(first, firstReceipt)
		require.Zero(s, s.owed()[0])
		s.acknowledge(second, secondReceipt)
		require.Equal(s, through(change.StepNet, 4), s.owed()[0])
	})
}

func TestTheStepThatIsSentIsPinnedWhereverItsReaderResumed(t *testing.T) {
	play(t, func(s scene) {
		backfill := func(to int64) change.Cursor {
			return change.Cursor{Table: [16]byte{1}, Kind: change.StepBackfill, To: change.SnapshotRef{ID: to, Valid: true}}
		}
		require.NoError(s, s.a.Delete(s.Context(), table, name))
		_, err := s.a.Create(s.Context(), table, name, Settings{}, backfill(4))
		require.NoError(s, err)
		// The first reader is told where it has opened, and is cut off before it is sent anything.
		first, _ := s.attach(s.a, Claim{Server: "a"})
		second, _ := s.attach(s.b, Claim{Server: "b", Cursor: backfill(5), Receipt: first.Receipt(backfill(5))})
		require.NoError(s, second.Sending(s.Context(), backfill(9)))
		second.Close()
		third, _ := s.attach(s.a, Claim{Server: "a"})
		require.Equal(s, backfill(9), third.Cursor)
	})
}

func TestAStepThatWasRecordedWithoutItsViewStaysApart(t *testing.T) {
	earlier := through(change.StepCommit, 2)
	earlier.View = 0
	steps := record([]journal.Step{{Start: earlier, Number: 2}}, place(2, 3, 0, false), 2)
	require.Equal(t, []change.Cursor{earlier, through(change.StepCommit, 3)}, journal.Starts(steps))
}
