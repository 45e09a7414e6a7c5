package lobby

import (
	"context"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/lobby/internal/room"
	"github.com/muster/muster/transport"
)

// SetReady says whether this player agrees to start. Like the other requests, it returns once the host
// has decided and State shows the outcome, waiting for a new host if need be. A request whose context ends
// may still be carried out.
func (l *Lobby) SetReady(ctx context.Context, ready bool) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Ready{Ready: ready}})
}

// SetColour takes a colour that no other player has.
func (l *Lobby) SetColour(ctx context.Context, colour int) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Colour{Colour: narrow(colour)}})
}

// SetTeam joins a team from 1 to [MaxPlayers], or none with 0.
func (l *Lobby) SetTeam(ctx context.Context, team int) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Team{Team: narrow(team)}})
}

// narrow keeps a number that is out of range so.
func narrow(n int) int32 { return int32(min(max(n, -1), 1<<16)) }

// SetSpectator gives up this member's place among the players, or takes one.
func (l *Lobby) SetSpectator(ctx context.Context, on bool) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Spectator{Spectator: on}})
}

// Say sends a line of chat of at most 500 characters. A blank one is ignored.
func (l *Lobby) Say(ctx context.Context, line string) error {
	if err := checkText("chat line", line, text.MaxChat); err != nil {
		return err
	}
	return l.ask(ctx, &room.Request{Action: &room.Request_Say{Say: text.Chat(line)}})
}

// NextMatch waits for a running match that it has not returned before.
func (l *Lobby) NextMatch(ctx context.Context) (Match, error) {
	s, err := l.await(ctx, func(s State) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		if s.Match == nil || s.Match.ID == l.returned {
			return false
		}
		l.returned = s.Match.ID
		return true
	})
	if err != nil {
		return Match{}, err
	}
	return *s.Match, nil
}

// Finish says that this member is done with a match, which may be over already. A match ends when every
// player who is still there has finished it, or when a dedicated server has.
func (l *Lobby) Finish(ctx context.Context, id MatchID) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Finish{Finish: uint64(id)}})
}

func (l *Lobby) command(ctx context.Context, c *room.Command) error {
	return l.ask(ctx, &room.Request{Action: &room.Request_Command{Command: c}})
}

// Kick removes a member, and bars their key from the lobby. As keys cost nothing, it also replaces the invite, and
// whoever comes without the new one must knock. Like the methods below, it is for the host.
func (l *Lobby) Kick(ctx context.Context, who transport.Key) error {
	return l.command(ctx, &room.Command{Action: &room.Command_Kick{Kick: who[:]}})
}

// RenewInvite makes every earlier invite void, and replaces a game ID that was made up. From then on, guests
// from beyond the LAN who have only the host's address must knock.
func (l *Lobby) RenewInvite(ctx context.Context) error {
	return l.command(ctx, &room.Command{Action: &room.Command_Renew{Renew: generateID()}})
}

// Admit lets in whoever knocks with the given [Knock.Ticket]. They arrive within a few seconds.
func (l *Lobby) Admit(ctx context.Context, ticket string) error {
	return l.command(ctx, &room.Command{Action: &room.Command_Admit{Admit: ticket}})
}

// Decline turns them away, with [ErrDeclined]. Their further knocks are refused for ten minutes.
func (l *Lobby) Decline(ctx context.Context, ticket string) error {
	return l.command(ctx, &room.Command{Action: &room.Command_Decline{Decline: ticket}})
}

// HandOver makes another member the host, between matches, and returns once they are. This member stays.
// The ID and the password hold, and so do invites wherever they would outlive the host.
func (l *Lobby) HandOver(ctx context.Context, to transport.Key) error {
	if err := l.command(ctx, &room.Command{Action: &room.Command_HandOver{HandOver: to[:]}}); err != nil {
		return err
	}
	s, err := l.await(ctx, func(s State) bool {
		heir, there := s.Member(to)
		return s.Host != l.self || !there || heir.Away
	})
	if err == nil && s.Host != to {
		return because(ErrUnreachable, "that player did not take over: choose another")
	}
	return err
}

// SetPassword changes what newcomers must give. An empty password removes it.
func (l *Lobby) SetPassword(ctx context.Context, password string) error {
	return l.command(ctx, &room.Command{Action: &room.Command_Password{Password: []byte(password)}})
}

// SetSettings changes the settings for the next match. If they differ, no one is ready any more.
func (l *Lobby) SetSettings(ctx context.Context, s Settings) error {
	settings, err := s.checked()
	if err != nil {
		return err
	}
	return l.command(ctx, &room.Command{Action: &room.Command_Settings{Settings: settings}})
}

// SetPublic puts the game on the address server's public list, or takes it off.
func (l *Lobby) SetPublic(ctx context.Context, public bool) error {
	if s, _ := l.State(); public && s.IsHost() && (s.Server == "" || l.config.LANOnly) {
		return errNoPublicList
	}
	return l.command(ctx, &room.Command{Action: &room.Command_Public{Public: public}})
}

// Start begins a match, if every player other than the host is ready. Afterwards no one is.
func (l *Lobby) Start(ctx context.Context) error {
	return l.command(ctx, &room.Command{Action: &room.Command_Start{Start: true}})
}
