package app

import (
	"testing"
	"testing/synctest"

	"github.com/muster/muster/server/servertest"
)

func TestAShareAmongFriendsIsWithdrawnWhenStrangersCanEnter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		ada, bob := w.player("Ada"), w.player("Bob")
		v, _ := ada.View()
		v.Settings.Server = servertest.Start(t, w.inet.AddServer().Network()).URL
		if err := ada.Profile.SaveSettings(v.Settings); err != nil {
			t.Fatal(err)
		}
		gather(HostOptions{}, ada, bob)
		bob.Shares.Share("tcp:0")
		bob.isTold("65535")

		shares := func(n int) func(View) bool { return func(v View) bool { return len(v.Room.Shares) == n } }
		bob.Shares.Share("openttd")
		share := ada.until("the share", shares(1)).Room.Shares[0]
		if share.Accepted || share.Ports[0].Local.IsValid() {
			t.Errorf("before accepting: %+v", share)
		}
		ada.Shares.Accept(share.ID)
		ada.until("its address", func(v View) bool { return v.Room.Shares[0].Ports[0].Local.String() == "127.0.0.1:3979" })

		ada.Room.SetPublic(true)
		bob.isTold("no longer shared")
		ada.until("no share", shares(0))
		bob.until("the open lobby", func(v View) bool { return v.Room.OpenToAll() })
		bob.Shares.Share("openttd")
		ada.until("the share again", shares(1))
	})
}
