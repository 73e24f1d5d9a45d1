package lzop

import (
	"encoding/binary"
	"math/bits"
)

// An LZO1X stream alternates between runs of literal bytes and copies of earlier
// output. These are the instructions that the compressor uses:
//
//	0000LLLL                     3+L literals; only at the start or after a copy with S = 0
//	LLLDDDSS DDDDDDDD            copy 1+L bytes (3 to 8) from 1+D back, up to 2 KiB
//	001LLLLL DDDDDDSS DDDDDDDD   copy 2+L bytes from 1+D back, up to 16 KiB
//	0001HLLL DDDDDDSS DDDDDDDD   copy 2+L bytes from 16384×(1+H)+D back; H = D = 0 ends
//
// S literals, up to three, follow a copy. An L of 0 means that the length goes on in
// the next bytes. A first byte above 17 is that many literals, less 17.
const (
	shortDistance  = 2 << 10
	mediumDistance = 16 << 10
	maxDistance    = 48<<10 - 1
	minMatch       = 4
	hashBits       = 14
)

// compress returns src as one LZO1X stream, in the memory of dst. It is greedy, and
// remembers one earlier place for each hash of four bytes.
func compress(dst, src []byte) []byte {
	var places [1 << hashBits]int32
	dst = dst[:0]
	done := 0 // all before has been written
	for i := 1; i+minMatch <= len(src); {
		word := binary.LittleEndian.Uint32(src[i:])
		place := &places[word*2654435761>>(32-hashBits)]
		earlier := int(*place)
		*place = int32(i)
		if i-earlier > maxDistance || binary.LittleEndian.Uint32(src[earlier:]) != word {
			i += 1 + (i-done)>>6 // hurry through what does not compress
			continue
		}
		length := commonPrefix(src[earlier:], src[i:])
		dst = appendCopy(appendLiterals(dst, src[done:i]), length, i-earlier)
		i += length
		done = i
	}
	return append(appendLiterals(dst, src[done:]), 0b0001_0001, 0, 0)
}

// commonPrefix returns how many bytes b shares with the longer a.
func commonPrefix(a, b []byte) (n int) {
	for ; n+8 <= len(b); n += 8 {
		if diff := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	for n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func appendLiterals(dst, literals []byte) []byte {
	switch n := len(literals); {
	case n == 0:
	case len(dst) == 0 && n <= 255-17:
		dst = append(dst, byte(17+n))
	case n <= 3:
		dst[len(dst)-2] |= byte(n)
	default:
		dst = appendLength(dst, 0, 0b1111, n-3)
	}
	return append(dst, literals...)
}

func appendCopy(dst []byte, length, distance int) []byte {
	switch {
	case length <= 8 && distance <= shortDistance:
		distance--
		return append(dst, byte((length-1)<<5|distance&7<<2), byte(distance>>3))
	case distance <= mediumDistance:
		distance--
		dst = appendLength(dst, 0b0010_0000, 0b1_1111, length-2)
	default:
		distance -= mediumDistance
		dst = appendLength(dst, 0b0001_0000|byte(distance>>14<<3), 0b111, length-2)
	}
	return binary.LittleEndian.AppendUint16(dst, uint16(distance<<2))
}

// appendLength appends an instruction with n in its low bits. If n exceeds them, each
// zero byte that follows adds 255, and the next byte adds itself.
func appendLength(dst []byte, instruction byte, most, n int) []byte {
	if n <= most {
		return append(dst, instruction|byte(n))
	}
	dst = append(dst, instruction)
	for n -= most; n > 255; n -= 255 {
		dst = append(dst, 0)
	}
	return append(dst, byte(n))
}
