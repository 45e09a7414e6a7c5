// Package lockstep keeps one deterministic game identical on every player's computer by exchanging
// only their input. There is no main computer: the match goes on when any player, the host included,
// is slow, leaves, crashes or comes back.
//
// A game implements [Game], calls [Start] with a linked mesh, and then once a frame calls
// [Session.Submit] and [Session.Update] and draws. [Mode] chooses what happens when input is late.
//
// The package does not know the lobby, and knows nothing of a game but what its State method walks.
//
// Inside are three layers. A Session does the I/O. A runner feeds a log of turns to the Game. A node agrees on that
// log with the other peers, and is made of the state machines under internal, none of which has a socket, goroutine
// or clock. Each imports only those on the lines below it:
//
//	consensus, catchup, desync       end a view; bring a follower level; find and mend games that differ
//	barrier, exchange, liveness,     start together; trade input and grow the log; say who is late or gone;
//	  transfer, pacing                 move a state; say when to seal input and run a turn
//	roster, history                  who is there; the log and the frames
//	wire                             turns, views, frames and messages, with their encodings
//
// docs/matches.md explains the rules and docs/protocol/lockstep.md the messages.
package lockstep
