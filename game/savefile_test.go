package game

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/lobby"
)

var tallyRules = lobby.Config{App: "tally", Rules: "1"}

// testdata/v1.save is never edited: every later version must read it.
func sampleSave(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/v1.save")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestASaveOfVersion1IsReadByItsOwnRulesAlone(t *testing.T) {
	var s Save
	if err := s.describe(sampleSave(t), tallyRules); err != nil || s.ID != 7 || s.Tick != 140 || s.Players[1].Name != "Zoë" || s.Players[1].Data != "mage" {
		t.Errorf("got %+v, %v", s, err)
	}
	if err := s.describe(sampleSave(t), lobby.Config{App: "tally", Rules: "2"}); err == nil || !strings.Contains(err.Error(), `rules "1"`) {
		t.Errorf("other rules gave %v", err)
	}
}

func TestASaveHoldsNoMoreThanALobbyCan(t *testing.T) {
	for name, grow := range map[string]func(*saveFile){
		"header":   func(f *saveFile) { f.Label = strings.Repeat("x", maxHeader) },
		"settings": func(f *saveFile) { f.Data = make([]byte, lobby.MaxSettings+1) },
		"player":   func(f *saveFile) { f.Players[0].Data = make([]byte, lobby.MaxData+1) },
	} {
		f, _ := decodeSave(sampleSave(t))
		grow(&f)
		if _, err := decodeSave(f.encode()); !errors.Is(err, errDamaged) {
			t.Errorf("an outsize %s gave %v", name, err)
		}
	}
}

func FuzzSave(f *testing.F) {
	f.Add(sampleSave(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if save, err := parseSave(data, tallyRules); err == nil {
			if _, err := parseSave(save.encode(), tallyRules); err != nil {
				t.Errorf("it was read, and written as %v", err)
			}
		}
		if note, ok := parseNote(lobby.Content{Note: string(data)}); ok && len(note.String()) > len(data) {
			t.Errorf("the note grew to %q", note)
		}
	})
}
