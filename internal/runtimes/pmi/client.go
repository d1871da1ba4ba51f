package pmi

import (
	"fmt"
	"io"
)

// Client is as much of a PMI-2 client as it takes to use Slurm's name service.
type Client struct {
	conn    io.Writer
	replies *Reader
	// protocol is its name in errors.
	protocol string
}

// Connect opens a session as one task of a step.
func Connect(conn io.ReadWriter, jobID string, rank int) (*Client, error) {
	c := &Client{conn: conn, replies: NewReader(conn), protocol: "PMI-2"}
	_, err := c.call(Command{Version: 1, Name: "init", Fields: []Field{number("pmi_version", 2), number("pmi_subversion", 0)}})
	if c.replies.version = 2; err == nil {
		_, err = c.call(Command{Version: 2, Name: "fullinit", Fields: []Field{{"pmijobid", jobID}, number("pmirank", rank), {"threaded", "FALSE"}}})
	}
	return c, err
}

func (c *Client) call(command Command) (Command, error) {
	_, err := c.conn.Write(command.Encode())
	var reply Command
	if err == nil {
		reply, err = c.replies.Next()
	}
	if err == nil && reply.Int("rc") != 0 && command.Name != "name-lookup" && command.Name != "get" {
		err = fmt.Errorf("it answered rc=%d", reply.Int("rc"))
	}
	if err != nil {
		return reply, fmt.Errorf("%s %s: %w", c.protocol, command.Name, err)
	}
	return reply, nil
}

// Publish makes a value known to all tasks.
func (c *Client) Publish(name, value string) error {
	_, err := c.call(Command{Version: 2, Name: "name-publish", Fields: []Field{{"name", name}, {"port", value}, number("infokeycount", 0)}})
	return err
}

// Lookup returns a value, or "" if it has not been published yet.
func (c *Client) Lookup(name string) (string, error) {
	reply, err := c.call(Command{Version: 2, Name: "name-lookup", Fields: []Field{{"name", name}, number("infokeycount", 0)}})
	if reply.Int("rc") != 0 {
		return "", err
	}
	return reply.Get("value"), err
}

// Close ends the session.
func (c *Client) Close() { _, _ = c.call(Command{Version: 2, Name: "finalize"}) }
