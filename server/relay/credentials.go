package relay

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/pion/stun/v4"
	"github.com/pion/turn/v5"
)

const (
	realm = "muster"
	// Credentials change every credentialStep, and not with each heartbeat, so that clients seldom have to
	// take new ones into use. They last credentialLife from the start of their step.
	credentialStep = 30 * time.Minute
	credentialLife = 90 * time.Minute
)

// Credentials returns a login for any TURN server that shares the secret, by the scheme that coturn calls
// use-auth-secret.
func Credentials(secret string, now time.Time) (username, password string, expires time.Time) {
	expires = now.Truncate(credentialStep).Add(credentialLife)
	username = strconv.FormatInt(expires.Unix(), 10) + ":" + realm
	return username, passwordOf(secret, username), expires
}

func passwordOf(secret, username string) string {
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(username))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// authenticate names the user by address, which is how the rest of the package learns whose socket it is
// asked for. Expired credentials still keep up an allocation, so that a long match has no gap.
func (r *Relay) authenticate(a *turn.RequestAttributes) (user string, key []byte, ok bool) {
	digits, _, _ := strings.Cut(a.Username, ":")
	expires, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || a.Method == stun.MethodAllocate && time.Now().Unix() > expires {
		return "", nil, false
	}
	return userOf(a.SrcAddr), turn.GenerateAuthKey(a.Username, a.Realm, passwordOf(r.config.Secret(), a.Username)), true
}
