package tracker

// The tracker's protocol is JSON over a WebSocket. It was made to pass WebRTC offers to a torrent's peers:
//
//	to it:    {action: "announce", info_hash, peer_id, left, event, numwant, offers: [{offer_id, offer: {type, sdp}}]}
//	from it:  {info_hash, complete}          the response; complete counts the peers whose left is 0
//	          {info_hash, offer: {sdp}}      someone's offer; each goes to a different peer, picked at random
//	          {"failure reason"}
//
// A topic is a torrent, whose listeners are its seeders. To send is to join it with copies of one offer, and
// leave again. Answers are not used: aquatic passes on only one for each offer.

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"

	"github.com/muster/muster/lobby/internal/medium"
)

type announce struct {
	Action   string  `json:"action"`
	InfoHash string  `json:"info_hash"`
	PeerID   string  `json:"peer_id"`
	Left     int     `json:"left"`
	Event    string  `json:"event,omitempty"`
	NumWant  int     `json:"numwant"`
	Offers   []offer `json:"offers,omitempty"`
}

type offer struct {
	ID    string      `json:"offer_id"`
	Offer description `json:"offer"`
}

type description struct {
	Type string `json:"type"`
	SDP  []byte `json:"sdp"`
}

// An event is anything from the tracker.
type event struct {
	InfoHash string       `json:"info_hash"`
	Complete *int         `json:"complete"`
	Offer    *description `json:"offer"`
	Failure  string       `json:"failure reason"`
}

// parseEvent returns the zero event for garbage.
func parseEvent(data []byte) event {
	var e event
	if json.Unmarshal(data, &e) != nil {
		return event{}
	}
	return e
}

// infoHash has the 20 characters that trackers insist on, all ASCII.
func infoHash(t medium.Topic) string { return base64.RawURLEncoding.EncodeToString(t[:15]) }

func randomID() string { return rand.Text()[:20] }

func offersOf(message []byte, copies int) []offer {
	offers := make([]offer, copies)
	for i := range offers {
		offers[i] = offer{randomID(), description{"offer", message}}
	}
	return offers
}
