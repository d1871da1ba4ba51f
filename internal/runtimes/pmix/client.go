package pmix

import (
	"errors"
	"os"
	"unsafe"
)

// Client is this process's connection to the PMIx server of whoever started it.
type Client struct {
	lib      *Library
	self     cProc
	init     func(*cProc, *cInfo, uint64) status
	put      func(scope uint8, key string, value *cValue) status
	commit   func() status
	get      func(*cProc, string, *cInfo, uint64, **cValue) status
	finalize func(*cInfo, uint64) status
}

// Connect initialises the library as a client. Its error calls the server by its owner's name.
func (l *Library) Connect(owner string) (*Client, error) {
	_ = os.Setenv("PMIX_MCA_gds", "hash") // Every server offers this store, whatever its version.
	c, a := &Client{lib: l}, l.arena()
	defer a.free()
	err := errors.Join(bind(l.handle, "PMIx_Init", &c.init), bind(l.handle, "PMIx_Put", &c.put), bind(l.handle, "PMIx_Commit", &c.commit),
		bind(l.handle, "PMIx_Get", &c.get), bind(l.handle, "PMIx_Finalize", &c.finalize))
	if self := place[cProc](a); err == nil {
		err = l.check("connect to "+owner+"'s PMIx server", c.init(self, nil, 0))
		c.self = *self
	}
	return c, err
}

// Publish makes a value known to all ranks.
func (c *Client) Publish(key, value string) error {
	a := c.lib.arena()
	defer a.free()
	return errors.Join(c.lib.check("put", c.put(scopeGlobal, key, place(a, a.text(key, value).value))), c.lib.check("commit", c.commit()))
}

// Lookup returns what a rank has published. It may wait for that, or return "" if it is not there yet.
func (c *Client) Lookup(rank int, key string) string {
	a := c.lib.arena()
	defer a.free()
	owner, found := place(a, cProc{c.self.nspace, uint32(rank)}), place[*cValue](a)
	if c.get(owner, key, nil, 0, found) != success {
		return ""
	}
	return (*found).text()
}

// Leaders returns the lowest rank of each host. Node numbers would not do: Slurm gives every rank the asker's.
func (c *Client) Leaders(size int) map[string]int {
	a, leaders := c.lib.arena(), map[string]int{}
	defer a.free()
	owner, found := place(a, c.self), place[*cValue](a)
	for rank := size - 1; rank >= 0; rank-- {
		if owner.rank = uint32(rank); c.get(owner, keyHostname, nil, 0, found) == success {
			leaders[(*found).text()] = rank
			c.lib.free(unsafe.Pointer(*found))
		}
	}
	return leaders
}

// Close ends the connection.
func (c *Client) Close() { c.finalize(nil, 0) }
