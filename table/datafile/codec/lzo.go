package codec

import "errors"

var errLZO = errors.New("it is not valid LZO1X")

// lzoBlock decodes LZO1X: runs of literal bytes, and copies of earlier output.
type lzoBlock struct {
	src, dst []byte
	// size is how much of dst is filled.
	size   int
	broken bool
}

const (
	// lzoEnd is the distance that marks the end of a block.
	lzoEnd = 16 << 10
	// lzoManyLiterals stands for a run of four literals or more.
	lzoManyLiterals = 4
)

// ExpandLZO decodes bare LZO1X blocks into the start of dst, and returns the size.
func ExpandLZO(dst, src []byte) (int, error) {
	b := lzoBlock{src: src, dst: dst}
	for len(b.src) > 0 && !b.broken {
		b.decode()
	}
	if b.broken {
		return 0, errLZO
	}
	return b.size, nil
}

// decode reads one block. What an instruction below 16 means depends on how many literals came just before it.
func (b *lzoBlock) decode() {
	literals := 0
	if b.src[0] > 17 {
		literals = b.next() - 17
		b.copyLiterals(literals)
	}
	for !b.broken {
		op := b.next()
		// The low two bits of trailer count the literals that follow a copy.
		length, distance, trailer := 0, 0, op
		switch {
		case op >= 64:
			length, distance = op>>5+1, b.next()<<3+op>>2&7+1
		case op >= 32:
			length = 2 + b.length(op, 31)
			trailer = b.next() | b.next()<<8
			distance = trailer>>2 + 1
		case op >= 16:
			length = 2 + b.length(op, 7)
			trailer = b.next() | b.next()<<8
			if distance = lzoEnd + op&8<<11 + trailer>>2; distance == lzoEnd {
				return
			}
		case literals == 0:
			literals = lzoManyLiterals
			b.copyLiterals(3 + b.length(op, 15))
			continue
		case literals < lzoManyLiterals:
			length, distance = 2, b.next()<<2+op>>2+1
		default:
			length, distance = 3, b.next()<<2+op>>2+2049
		}
		b.copyEarlier(length, distance)
		literals = trailer & 3
		b.copyLiterals(literals)
	}
}

func (b *lzoBlock) next() int {
	if len(b.src) == 0 {
		b.broken = true
		return 1
	}
	value := b.src[0]
	b.src = b.src[1:]
	return int(value)
}

// length is the instruction's masked bits or, if those are zero, goes on in the bytes that follow.
func (b *lzoBlock) length(op, mask int) int {
	if op&mask != 0 {
		return op & mask
	}
	for length := mask; ; length += 255 {
		if last := b.next(); last != 0 {
			return length + last
		}
	}
}

func (b *lzoBlock) copyLiterals(n int) {
	if b.broken = b.broken || n > len(b.src) || n > len(b.dst)-b.size; !b.broken {
		b.size += copy(b.dst[b.size:], b.src[:n])
		b.src = b.src[n:]
	}
}

func (b *lzoBlock) copyEarlier(length, distance int) {
	if b.broken = b.broken || distance > b.size || length > len(b.dst)-b.size; b.broken {
		return
	}
	for from, end := b.size-distance, b.size+length; b.size < end; {
		b.size += copy(b.dst[b.size:end], b.dst[from:b.size])
	}
}
