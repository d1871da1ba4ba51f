package control

// SetHosts follows a spawn that has added some. The earlier ones keep their places.
func (c *Core) SetHosts(hosts []string) { c.config.Hosts = hosts }
