package screen

import "github.com/muster/muster/lobby"

// readClipboard looks for something to offer: a code or an invite at home, or a reply code in a lobby. Nothing else on the
// clipboard is kept. It never looks during a match, since on Windows that can stop the window for 150 ms.
func (w *Window) readClipboard() {
	const longest = 8 << 10 // an invite inside a long chat message
	if w.match != nil {
		return
	}
	text := w.app.Clipboard().Content()
	if text == w.seenClipboard {
		return
	}
	w.home.offer, w.room.reply = "", ""
	switch {
	case len(text) > longest:
	case w.view.Room == nil && (lobby.IsInvite(text) || lobby.IsCode(text)):
		w.home.offer, w.seenClipboard = text, text
	case w.view.Room != nil && lobby.IsReplyCode(text):
		w.room.reply, w.seenClipboard = text, text
	}
}

func (w *Window) copy(text string) {
	w.app.Clipboard().SetContent(text)
	w.seenClipboard = text
}
