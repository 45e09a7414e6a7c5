package cli

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/lab/fakedht"
	"github.com/muster/muster/transport/simnet"
)

func TestAKnockIsPrintedAndAnsweredOnStandardInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		stun, pc := inet.AddSTUN(simnet.STUNOptions{}), inet.AddHost(simnet.Public, simnet.Link{})
		start := func(on *simnet.Host, args ...string) *command {
			return run(t, on, append(args, "--json", "--stun", stun)...)
		}
		host := start(pc, "host", "--players", "2", "--ticks", "30")
		host.await("hosting")
		guest := start(inet.AddHost(simnet.PortRestricted, simnet.Link{}), "join", pc.Addr().String(), "--name", "Bob")
		knock := host.await("knock", "name", "ticket")
		if knock.text("name") != "Bob" {
			t.Errorf("the knock is %v", knock)
		}
		fmt.Fprintln(host.stdin, "admit", knock.text("ticket"))
		guest.exits(exitDone).await("result")
		host.exits(exitDone)
	})
}

func TestAGroupIsMadeJoinedListedEnteredAndForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan, homes := simnet.New(1).AddLAN(simnet.LANOptions{}), []string{t.TempDir(), t.TempDir()}
		start := func(player int, args ...string) *command {
			return run(t, lan.AddHost(), append(args, "--json", "--lan", "--home", homes[player])...)
		}
		says := func(c *command, want string) {
			t.Helper()
			if f := c.await("group"); fmt.Sprintf("%s %s/%s", f.text("name"), f["online"], f["members"]) != want {
				t.Errorf("the group is %s, want %s", f, want)
			}
		}
		ada := start(0, "group", "our", "night", "--players", "2", "--ticks", "30")
		bob := start(1, "join", ada.await("hosting").text("invite"))
		says(bob.exits(exitDone), "our night 2/2")
		ada.exits(exitDone)

		bob = start(1, "group", "Our Night") // which remembers when to start, and for how long
		bob.await("hosting")
		time.Sleep(time.Second)
		says(start(0, "list").exits(exitDone), "our night 1/2")
		start(0, "group", "our night").exits(exitDone).await("joined")
		bob.exits(exitDone)

		start(0, "group", "our night", "--forget").exits(exitDone)
		start(0, "group", "our night", "--forget").exits(exitFailed)
	})
}

func TestAShareIsResumedAmongStrangersOnlyIfThatIsMeant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lan, home := simnet.New(1).AddLAN(simnet.LANOptions{}), t.TempDir()
		resume := func(flags ...string) (refused bool) {
			c := run(t, lan.AddHost(), append([]string{"group", "ours", "--json", "--lan", "--home", home}, flags...)...)
			c.await("hosting")
			fmt.Fprintln(c.stdin, "resume")
			time.Sleep(time.Second)
			c.interrupt()
			return strings.Contains(c.exits(exitDone).stderr.String(), "--share-publicly")
		}
		if resume("--share", "tcp:7000") || !resume("--open") || resume("--open", "--share-publicly") {
			t.Error("only the lobby that is open, with no --share-publicly, should refuse")
		}
	})
}

func TestACodeThatOnlyTheDHTHasIsNotSaidToWorkForEveryone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inet := simnet.New(1)
		stun, node := inet.AddSTUN(simnet.STUNOptions{}), fmt.Sprint(fakedht.Start(t, inet, 8)[0].Addr(), ":", fakedht.Port)
		host := run(t, inet.AddHost(simnet.PortRestricted, simnet.Link{}), "host", "--stun", stun, "--dht-node", node)
		time.Sleep(10 * time.Second)
		host.interrupt()
		if out := host.exits(exitDone).stdout.String(); !strings.Contains(out, "only for those who use the DHT") {
			t.Errorf("got %s", out)
		}
	})
}
