package subscription

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/checkpoint"
)

// A receipt is its prefix and, in base64: the secret's fingerprint, the step's number,
// the furthest place in the step that was sent, and a signature of those and the step.
const (
	receiptPrefix    = "fr1_"
	fingerprintBytes = 8
	claimBytes       = fingerprintBytes + 8 + 8
	signatureBytes   = 12
)

func sign(secret []byte, step uint64, sent change.Cursor) string {
	claim := binary.BigEndian.AppendUint64(fingerprint(secret), step)
	claim = binary.BigEndian.AppendUint64(claim, placeOf(sent))
	return receiptPrefix + base64.RawURLEncoding.EncodeToString(append(claim, signature(secret, claim, sent)...))
}

// check returns the number of the cursor's step, if the receipt shows that the current reader was sent the cursor.
func (e *entry) check(cursor change.Cursor, receipt string) (step uint64, err error) {
	text, marked := strings.CutPrefix(strings.TrimSpace(receipt), receiptPrefix)
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if !marked || err != nil || len(raw) != claimBytes+signatureBytes {
		return 0, change.Errorf(change.InvalidArgument, "the receipt is missing or damaged: pass the one that came with the cursor")
	}
	claim := raw[:claimBytes]
	if len(e.Secret) == 0 || e.move() != "" || !hmac.Equal(claim[:fingerprintBytes], fingerprint(e.Secret)) {
		return 0, superseded(e.Key)
	}
	step, furthest := binary.BigEndian.Uint64(claim[fingerprintBytes:]), binary.BigEndian.Uint64(claim[fingerprintBytes+8:])
	place := placeOf(cursor)
	if !hmac.Equal(raw[claimBytes:], signature(e.Secret, claim, cursor)) || place > furthest || cursor.Done && place != furthest {
		return 0, change.Errorf(change.BadCursor,
			"subscription %q of table %s did not send that cursor with that receipt: pass both from one message, or seek",
			e.Key.Name, e.Key.Table)
	}
	return step, nil
}

// isBefore reports whether the entry's position is before a checked cursor.
func (e *entry) isBefore(step uint64, cursor change.Cursor) bool {
	return e.Sequence < step || e.Sequence == step && placeOf(e.Position) < placeOf(cursor)
}

// ErrSuperseded is the cause of the error for a reader whose receipts are void.
var ErrSuperseded = errors.New("has been sought or taken by another reader")

func superseded(key checkpoint.Key) error {
	return change.Errorf(change.Conflict,
		"subscription %q of table %s %w: subscribe again to read from its position", key.Name, key.Table, ErrSuperseded)
}

func fingerprint(secret []byte) []byte {
	sum := sha256.Sum256(secret)
	return sum[:fingerprintBytes]
}

func signature(secret, claim []byte, cursor change.Cursor) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(claim)
	mac.Write([]byte(cursor.Start().String()))
	return mac.Sum(nil)[:signatureBytes]
}

// placeOf orders the cursors of one step.
func placeOf(cursor change.Cursor) uint64 {
	place := uint64(cursor.Delivered) << 1
	if cursor.Done {
		place++
	}
	return place
}
