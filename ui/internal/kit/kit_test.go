package kit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/test"
	"pgregory.net/rapid"

	"github.com/muster/muster/ui/internal/look"
	"github.com/muster/muster/ui/internal/paint"
)

var app = test.NewApp()

func show(t *testing.T, build func() Node) (*Surface, fyne.Canvas) {
	t.Helper()
	s := NewSurface(fyne.NewSize(300, 200), build)
	w := app.NewWindow("")
	w.SetPadded(false)
	w.SetContent(s)
	w.Resize(s.MinSize())
	t.Cleanup(w.Close)
	return s, w.Canvas()
}

func TestRigidNodesAreServedFirstAndLongTextIsCutBeforeShort(t *testing.T) {
	s, _ := show(t, func() Node {
		return Row(Text(strings.Repeat("long ", 40)), Text("short"), Button{Label: "Press", OnPress: func() {}}).Gap(5)
	})
	if lines := s.Lines(); !strings.HasSuffix(lines[0], "…") || lines[1] != "short" || lines[2] != "Press" {
		t.Errorf("got %q", lines)
	}
	if b := s.Control("Press"); b.Position().X+b.Size().Width > 301 {
		t.Errorf("the button was pushed out to %v", b.Position())
	}
}

func TestOverflowIsReported(t *testing.T) {
	s, _ := show(t, func() Node { return Column(Row().Height(150), Row().Height(150)) })
	if len(s.Overflow()) != 1 {
		t.Errorf("got %q", s.Overflow())
	}
}

func TestWrappingKeepsEveryLetterWithinTheWidth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[a-zWЖé ]{0,80}`).Draw(t, "text")
		width := float32(rapid.IntRange(20, 300).Draw(t, "width"))
		l := Text(text).Wrap()
		lines := l.lines(width)
		for _, line := range lines {
			if got := l.extent(line).Width; got > width+2 { // kerning is not added up
				t.Fatalf("%q is %v wide", line, got)
			}
		}
		if got := strings.Join(lines, ""); strings.ReplaceAll(got, " ", "") != strings.ReplaceAll(text, " ", "") {
			t.Fatalf("got %q", lines)
		}
	})
}

func TestAnUpdateKeepsWhatDidNotChange(t *testing.T) {
	count, drawn := 0, 0
	s, c := show(t, func() Node {
		return Column(Text("fixed"), Text(fmt.Sprint(count)), Icon(look.Check, 12, look.Dark.Text),
			Drawing{Name: "d", Size: fyne.NewSquareSize(9), Draw: func(*paint.Canvas) { drawn++ }})
	})
	before := slices.Clone(s.objects)
	count++
	s.Update()
	for i, o := range s.objects {
		if kept := o == before[i]; kept == (i == 1) {
			t.Errorf("object %d: kept is %v", i, kept)
		}
	}
	if text := s.objects[1].(*canvas.Text).Text; text != "1" || len(s.parts.texts.slots) != 2 {
		t.Errorf("it shows %q and holds %d texts", text, len(s.parts.texts.slots))
	}
	if c.Capture(); drawn != 1 {
		t.Errorf("drawn %d times", drawn)
	}
}

func TestFocusSkipsDisabledFollowsItsNameAndEndsWithIt(t *testing.T) {
	names, pressed := []string{"off", "b"}, ""
	s, c := show(t, func() Node {
		list := Column()
		for _, name := range names {
			b := Button{Label: name}
			if name != "off" {
				b.OnPress = func() { pressed = name }
			}
			list.Add(b)
		}
		return Scroll{Content: list}
	})
	c.FocusNext()
	names = []string{"a", "off", "c", "b"}
	s.Update()
	if c.Focused().TypedKey(&fyne.KeyEvent{Name: fyne.KeySpace}); pressed != "b" {
		t.Errorf("Space pressed %q", pressed)
	}
	names = []string{"a"}
	if s.Update(); c.Focused() != nil {
		t.Error("a control that is gone still has the focus")
	}
}

func TestScrollFollowsOnlyFromTheEndAndRevealsTheFocus(t *testing.T) {
	rows := 10
	s, c := show(t, func() Node {
		list := Column()
		for i := range rows {
			list.Add(Button{Label: fmt.Sprint(i), OnPress: func() {}})
		}
		return Scroll{Content: list, Follow: true}
	})
	offset := func() float32 { return s.objects[0].(*pane).scroll.Offset.Y }
	rows++
	if s.Update(); offset() != 11*36-200 {
		t.Errorf("after a new row the offset is %v", offset())
	}
	c.FocusNext()
	rows++
	if s.Update(); offset() != 0 {
		t.Errorf("with the first row focused the offset is %v", offset())
	}
}

func TestALongListDrawsOnlyWhatIsNearTheView(t *testing.T) {
	s, c := show(t, func() Node {
		list := Column()
		for i := range 200 {
			list.Add(Text(fmt.Sprint(i)))
		}
		return Scroll{Content: list}
	})
	shows := func(line string) {
		t.Helper()
		if lines := s.Lines(); len(lines) > 25 || !slices.Contains(lines, line) {
			t.Errorf("want %s and its neighbours, got %q", line, lines)
		}
	}
	shows("0")
	test.Scroll(c, fyne.NewPos(50, 50), 0, -2000)
	shows("104")
	s.Page(100)
	shows("199")
}

func TestTextKeepsItsBaselineWhateverItOpensWith(t *testing.T) {
	app.Settings().SetTheme(look.Theme{})
	lowestInk := func(text string) (lowest int) {
		_, c := show(t, func() Node { return Column(Text(text).Size(40).Align(End)) })
		picture := c.Capture()
		for y := range 100 {
			for x := 280; x < 300; x++ { // the last letter only
				if picture.At(x, y) != picture.At(0, 199) {
					lowest = y
				}
			}
		}
		return lowest
	}
	for _, text := range []string{"千代 H", "🙂 H", "한 H"} {
		if got, want := lowestInk(text), lowestInk("H"); got != want {
			t.Errorf("the H of %q ends on row %d, not %d", text, got, want)
		}
	}
}

func TestDoubleNeedsTwoClicks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		presses := 0
		s, _ := show(t, func() Node {
			return Pressable{Name: "row", Content: Row(), Double: true, OnPress: func() { presses++ }}
		})
		test.Tap(s.Control("row"))
		time.Sleep(time.Second)
		test.Tap(s.Control("row"))
		if presses != 0 {
			t.Error("two slow clicks pressed it")
		}
		if test.Tap(s.Control("row")); presses != 1 {
			t.Errorf("a double click pressed it %d times", presses)
		}
	})
}

func TestMixedDirectionsKeepTheirOrderAndSpaces(t *testing.T) {
	for typed, leftToRight := range map[string]string{
		"plain (text)":            "plain (text)",
		"hi שלום עולם there":      "hi |עולם| |שלום| there",
		"שלום Ada Bo עולם!":       "!|עולם| |Ada Bo| |שלום",
		"at חדר 12 now":           "at |12| |חדר| now",
		"مرحبا (123) يا":          "يا| |(|123|)| |مرحبا",
		"go אחת 2 שלוש ok, ארבע.": "go |שלוש| |2| |אחת| ok, |ארבע|.",
	} {
		var got []string
		for _, p := range arrange(typed, readsRTL(typed)) {
			got = append(got, p.text)
		}
		if strings.Join(got, "|") != leftToRight {
			t.Errorf("%q is set as %q, want %q", typed, got, strings.Split(leftToRight, "|"))
		}
	}
}

func TestArrangingLosesNoByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.StringMatching(`[abשלمر12 (),.🙂\x{05b8}]{0,30}`).Draw(t, "line")
		pieces := arrange(line, readsRTL(line))
		slices.SortFunc(pieces, func(a, b piece) int { return a.start - b.start })
		var whole string
		for _, p := range pieces {
			whole += line[p.start:p.end]
		}
		if whole != line {
			t.Fatalf("the pieces make %q", whole)
		}
	})
}

func TestTextIsSelectedAndCopiedAsItWasTyped(t *testing.T) {
	long := strings.Repeat("one two ", 12) + strings.Repeat("x", 60)
	s, c := show(t, func() Node {
		return Selectable{Name: "all", Content: Column(Text("שלום Ada עולם"), Text(long).Wrap(), Text("last line"))}
	})
	sel := s.objects[0].(*Selection)
	copied := func(want string) {
		t.Helper()
		if sel.TypedShortcut(&fyne.ShortcutCopy{}); app.Clipboard().Content() != want {
			t.Errorf("copied %q, want %q", app.Clipboard().Content(), want)
		}
	}
	c.FocusNext()
	copied("last line")
	sel.TypedKey(&fyne.KeyEvent{Name: fyne.KeyUp})
	copied(long)
	sel.TypedShortcut(&fyne.ShortcutSelectAll{})
	copied("שלום Ada עולם\n" + long + "\nlast line")
	sel.MouseDown(&desktop.MouseEvent{PointEvent: fyne.PointEvent{Position: fyne.NewPos(290, 5)}}) // where right-to-left text begins
	sel.Dragged(&fyne.DragEvent{PointEvent: fyne.PointEvent{Position: fyne.NewPos(Text("").widthOf("one"), 28)}})
	copied("שלום Ada עולם\none")
}

func TestATipShowsOnHoverAndOnFocus(t *testing.T) {
	s, c := show(t, func() Node { return Column(Explained("figure", "Why", Text("42"))) })
	shows := func(want bool) {
		t.Helper()
		if slices.Contains(s.Lines(), "Why") != want {
			t.Errorf("the surface has %q", s.Lines())
		}
	}
	shows(false)
	s.Control("figure").MouseIn(nil)
	shows(true)
	s.Control("figure").MouseOut()
	shows(false)
	c.FocusNext()
	shows(true)
}
