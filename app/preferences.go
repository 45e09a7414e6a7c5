package app

import "github.com/muster/muster/app/home"

// SetPreferences shows in the view at once, and is stored in the background.
func (p *Profile) SetPreferences(preferences home.Preferences) {
	p.board.update(func(v *View) { v.Preferences = preferences })
	p.board.background(func() {
		p.files.Lock()
		defer p.files.Unlock()
		v, _ := p.board.View() // the latest, in whatever order the saves run
		p.board.problem(p.dir.SavePreferences(v.Preferences))
	})
}
