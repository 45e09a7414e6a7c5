package lockstep

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// With several local players, a seat's data is a run of pieces: the player in one byte, the size in two, and their input.
const pieceHead = 3

// localInput puts a computer's players' input together.
type localInput struct {
	players int
	held    [MaxLocalPlayers][]byte // as pieces
}

// pack returns the seat's data for one player's input: with held, the state of them all.
func (l *localInput) pack(player int, input []byte, held bool) ([]byte, error) {
	if player < 0 || player >= l.players {
		return nil, fmt.Errorf("lockstep: there is no local player %d, as Config.LocalPlayers is %d", player, l.players)
	}
	if l.players == 1 {
		return input, nil
	}
	if limit := MaxInput/l.players - pieceHead; len(input) > limit {
		return nil, fmt.Errorf("the input is %w: %d bytes, and the limit for each of %d local players is %d", ErrTooLarge, len(input), l.players, limit)
	}
	var piece []byte
	if len(input) > 0 {
		piece = append(binary.LittleEndian.AppendUint16([]byte{byte(player)}, uint16(len(input))), input...)
	}
	if !held {
		return piece, nil
	}
	l.held[player] = piece
	return slices.Concat(l.held[:]...), nil
}

// For returns what one of the seat's players gave to [Session.SubmitFor], in a match whose [Config.LocalPlayers]
// is more than one. Data then holds the input of them all.
func (in Input) For(local int) (data []byte) {
	for rest := in.Data; len(rest) >= pieceHead; {
		end := pieceHead + int(binary.LittleEndian.Uint16(rest[1:]))
		if end > len(rest) {
			break // it came from a modified client, and everyone leaves it out alike
		}
		if int(rest[0]) == local {
			data = append(data, rest[pieceHead:end]...)
		}
		rest = rest[end:]
	}
	return data
}
