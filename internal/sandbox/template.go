package sandbox

// AddTemplate plays a user who makes a machine template of the cluster's kind, with an image or with none.
func (c *Cluster) AddTemplate(name, image string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addTemplate(&c.object(kindCluster, c.Name).object, name, image)
}
