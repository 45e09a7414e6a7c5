package main

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/pion/ice/v4"
	"github.com/pion/stun/v4"

	"github.com/muster/muster/internal/lab/natlab"
	"github.com/muster/muster/transport"
)

const server = natlab.ServerIP + ":3478"

// An endpoint is one end of a try. It prints "ready", and its clock starts at the first line that it reads:
// no socket is open before then. Lines that begin "signal" reach the other end. The dialler also prints
// "echo", and "direct" or "relayed", each with the time.
type endpoint struct {
	setting
	dial  bool
	in    *bufio.Scanner
	start time.Time
}

// runEndpoint returns only on failure; the benchmark ends the process.
func runEndpoint(contestant string, dial bool, s setting) error {
	e := &endpoint{setting: s, dial: dial, in: bufio.NewScanner(os.Stdin)}
	switch contestant {
	case muster:
		return e.muster()
	case iceTuned, icePlain:
		return e.ice(contestant == iceTuned)
	}
	return fmt.Errorf("there is no contestant %q", contestant)
}

func (e *endpoint) awaitStart() {
	fmt.Println("ready")
	if !e.in.Scan() {
		os.Exit(1)
	}
	e.start = time.Now()
}

func (e *endpoint) report(what string) { fmt.Println(what, time.Since(e.start)) }

// awaitEnd keeps the process up, so that the other end sees no failure.
func (e *endpoint) awaitEnd() error {
	time.Sleep(2 * limit)
	return errors.New("the benchmark did not end this endpoint")
}

// signals calls take with each signal, and ends the process if the benchmark has gone.
func (e *endpoint) signals(take func(kind, value string) error) {
	for e.in.Scan() {
		kind, value, _ := strings.Cut(e.in.Text(), " ")
		if err := take(kind, value); err != nil {
			fmt.Fprintln(os.Stderr, "bad signal:", err)
		}
	}
	os.Exit(1)
}

func (e *endpoint) muster() error {
	ctx, identity := context.Background(), transport.NewIdentity()
	e.awaitStart()
	mesh, err := transport.Listen(ctx, transport.Config{Identity: identity, NoPortMap: true, Servers: e.musterServers()})
	if err != nil {
		return err
	}
	echo, err := mesh.Open("echo", transport.ChannelOptions{})
	if err != nil {
		return err
	}
	mesh.OnSignal(func(s transport.Signal) { fmt.Printf("signal blob %x\n", s.Data) })
	keys := make(chan transport.Key, 1)
	go e.signals(func(kind, value string) error {
		if kind == "key" {
			key, err := transport.ParseKey(value)
			keys <- key
			return err
		}
		blob, err := hex.DecodeString(value)
		return errors.Join(err, mesh.ReceiveSignal(blob, "peer"))
	})

	var message transport.Message
	if !e.dial {
		fmt.Println("signal key", mesh.Key()) // it travels as ICE's credentials do
		request, err := mesh.Accept(ctx)
		if err == nil {
			err = request.Admit(nil)
		}
		for err == nil {
			if err = echo.Receive(ctx, &message); err == nil {
				err = echo.Send(ctx, message.From, message.Data)
			}
		}
		return err
	}
	key := <-keys
	if _, err := mesh.Dial(ctx, transport.Contact{Key: key}, transport.DialOptions{Signaled: true}); err != nil {
		return err
	}
	if err := errors.Join(echo.Send(ctx, key, []byte("hello")), echo.Receive(ctx, &message)); err != nil {
		return err
	}
	e.report("echo")
	for {
		peers, changed := mesh.Peers()
		if len(peers) == 1 && peers[0].Path == transport.PathDirect {
			break
		}
		<-changed
	}
	// The direct path counts once a message has gone round on it.
	if err := errors.Join(echo.Send(ctx, key, []byte("again")), echo.Receive(ctx, &message)); err != nil {
		return err
	}
	e.report("direct")
	return e.awaitEnd()
}

func (e *endpoint) newAgent(tuned bool) (*ice.Agent, error) {
	var urls []*stun.URI
	for _, text := range e.iceURLs() {
		url, err := stun.ParseURI(text)
		if err != nil {
			return nil, err
		}
		if url.Scheme == stun.SchemeTypeTURN {
			url.Username, url.Password = natlab.TURNUser, natlab.TURNPassword
		}
		urls = append(urls, url)
	}
	options := []ice.AgentOption{
		ice.WithUrls(urls), ice.WithMulticastDNSMode(ice.MulticastDNSModeDisabled),
		ice.WithNetworkTypes([]ice.NetworkType{ice.NetworkTypeUDP4}),
		ice.WithTURNTransportProtocols([]ice.NetworkType{ice.NetworkTypeUDP4, ice.NetworkTypeTCP4}),
	}
	if tuned {
		options = append(options, ice.WithSrflxAcceptanceMinWait(0), ice.WithPrflxAcceptanceMinWait(0),
			ice.WithRelayAcceptanceMinWait(500*time.Millisecond), ice.WithCheckInterval(50*time.Millisecond))
	}
	return ice.NewAgentWithOptions(append(options, e.iceOptions()...)...)
}

// ice trickles its candidates.
func (e *endpoint) ice(tuned bool) error {
	agent, err := e.newAgent(tuned)
	if err != nil {
		return err
	}
	user, password, err := agent.GetLocalUserCredentials()
	err = errors.Join(err, agent.OnCandidate(func(c ice.Candidate) {
		if c != nil {
			fmt.Println("signal candidate", c.Marshal())
		}
	}))
	if err != nil {
		return err
	}
	e.awaitStart()
	fmt.Println("signal credentials", user, password)
	if err := agent.GatherCandidates(); err != nil {
		return err
	}
	credentials := make(chan string, 1)
	go e.signals(func(kind, value string) error {
		if kind == "credentials" {
			credentials <- value
			return nil
		}
		candidate, err := ice.UnmarshalCandidate(value)
		if err != nil {
			return err
		}
		return agent.AddRemoteCandidate(candidate)
	})
	user, password, _ = strings.Cut(<-credentials, " ")

	buf := make([]byte, 1500)
	if !e.dial {
		conn, err := agent.Accept(context.Background(), user, password)
		for err == nil {
			var n int
			if n, err = conn.Read(buf); err == nil {
				_, err = conn.Write(buf[:n])
			}
		}
		return err
	}
	conn, err := agent.Dial(context.Background(), user, password)
	if err != nil {
		return err
	}
	go func() {
		for { // ICE has no reliability of its own
			_, _ = conn.Write([]byte("hello"))
			time.Sleep(20 * time.Millisecond)
		}
	}()
	if _, err := conn.Read(buf); err != nil {
		return err
	}
	e.report("echo")
	// ICE keeps the pair that it has nominated.
	pair, err := agent.GetSelectedCandidatePair()
	if err != nil {
		return err
	}
	// A relay's address can also be learned as a peer-reflexive candidate.
	if pair.Local.Type() == ice.CandidateTypeRelay || pair.Remote.Address() == natlab.ServerIP {
		e.report("relayed")
	} else {
		e.report("direct")
	}
	return e.awaitEnd()
}
