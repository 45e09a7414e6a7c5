package invite

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
	"math/bits"
	"strings"
	"unicode"
)

// Why a code cannot be read.
var (
	ErrAbsent  = errors.New("no code in the text")
	ErrDamaged = errors.New("incomplete or damaged")
	ErrNewer   = errors.New("made by a newer version")
)

const (
	version = 1

	// Letters and digits alone survive Markdown, URL detection and double-click selection.
	alphabet   = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	blockBytes = 8
	blockChars = 11 // the fewest base-62 digits that hold 64 bits

	headerBytes = 2
	maxBody     = 1<<12 - 1
)

// wrap returns the text form of a body of at most maxBody bytes.
func wrap(prefix string, body []byte) string {
	data := binary.BigEndian.AppendUint16(nil, version<<12|uint16(len(body)))
	data = append(data, body...)
	data = append(data, make([]byte, framedSize(len(body))-len(data)-crc32.Size)...)
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))

	out := []byte(prefix)
	for ; len(data) > 0; data = data[blockBytes:] {
		var digits [blockChars]byte
		n := binary.BigEndian.Uint64(data)
		for i := range digits {
			digits[blockChars-1-i] = alphabet[n%62]
			n /= 62
		}
		out = append(out, digits[:]...)
	}
	return string(out)
}

func framedSize(body int) int {
	return (headerBytes + body + crc32.Size + blockBytes - 1) / blockBytes * blockBytes
}

// unwrap yields the body of each code in text that starts with prefix.
func unwrap(prefix, text string) iter.Seq2[[]byte, error] {
	// Mail and chat programs break long words with spaces, hyphens and quotation marks.
	packed := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '>' || r == '-' {
			return -1
		}
		return r
	}, text)
	prefix = strings.ReplaceAll(prefix, "-", "")

	return func(yield func([]byte, error) bool) {
		for i := 0; i+len(prefix) <= len(packed); i++ {
			if strings.EqualFold(packed[i:i+len(prefix)], prefix) && !yield(decode(packed[i+len(prefix):])) {
				return
			}
		}
	}
}

// first returns the first code that is not damaged.
func first(codes iter.Seq2[[]byte, error]) (body []byte, err error) {
	err = ErrAbsent
	for body, err = range codes {
		if !errors.Is(err, ErrDamaged) {
			break
		}
	}
	return body, err
}

// decode reads one frame from the start of s. The frame's own length says where it ends.
func decode(s string) ([]byte, error) {
	data, ok := appendBlock(nil, s)
	if !ok {
		return nil, ErrDamaged
	}
	header := binary.BigEndian.Uint16(data)
	length := int(header & maxBody)
	for len(data) < framedSize(length) {
		s = s[blockChars:]
		if data, ok = appendBlock(data, s); !ok {
			return nil, ErrDamaged
		}
	}
	end := len(data) - crc32.Size
	switch {
	case crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]):
		return nil, ErrDamaged
	case header>>12 != version:
		return nil, ErrNewer
	}
	return data[headerBytes : headerBytes+length], nil
}

func appendBlock(dst []byte, s string) ([]byte, bool) {
	if len(s) < blockChars {
		return nil, false
	}
	var n uint64
	for i := range blockChars {
		digit := strings.IndexByte(alphabet, s[i])
		high, low := bits.Mul64(n, 62)
		sum, carry := bits.Add64(low, uint64(digit), 0)
		if digit < 0 || high|carry != 0 {
			return nil, false
		}
		n = sum
	}
	return binary.BigEndian.AppendUint64(dst, n), true
}
