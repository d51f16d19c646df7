package awssim

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"
	"time"

	"slipway/internal/sandbox/sim"
)

// Region is what one account has in one region.
type Region struct {
	accountRegion

	aws       *AWS
	serial    int         // IDs made so far
	resources []*resource // oldest first
	secrets   map[string]secret
	templates map[string]*launchTemplate // by ID
}

// The kinds of resource. EC2's are the prefixes of their IDs.
const (
	awsVPC       = "vpc"
	awsSubnet    = "subnet"
	awsGroup     = "sg"
	awsInstance  = "i"
	awsInterface = "eni"
	awsEKS       = "eks:cluster"
	awsDatabase  = "rds:cluster"
	awsBucket    = "s3:bucket"
)

// resource is a VPC or something that belongs to one.
type resource struct {
	kind string
	id   string // an ARN for a database or a bucket, and a name for an EKS cluster
	vpc  *VPC
	tags tagHistory

	ec2 ec2Item // EC2's description, without the tags
	eks *EKSCluster
}

// unique returns 16 new hex digits. The sequence is the same on every run.
func (r *Region) unique() string {
	r.serial++
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, r.accountRegion, r.serial)))[:16]
}

func (r *Region) newID(kind string) string { return kind + "-0" + r.unique() }

func (r *Region) arn(service, name string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", r.partition(), service, r.region, r.accountID, name)
}

func (r *Region) partition() string {
	switch {
	case strings.HasPrefix(r.region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(r.region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}

// find returns nil if there is no such resource.
func (r *Region) find(id string) *resource {
	return sim.Find(r.resources, func(res *resource) bool { return res.id == id })
}

// SetTags changes tags as someone else would. An empty value deletes its tag.
// The change is visible at once, and so are all earlier writes to that resource.
func (r *Region) SetTags(resourceID string, tags map[string]string) {
	r.aws.mu.Lock()
	defer r.aws.mu.Unlock()
	res := r.find(resourceID)
	if res == nil {
		panic("sandbox: unknown resource " + resourceID)
	}
	changed := res.tags.latest()
	for key, value := range tags {
		if changed[key] = value; value == "" {
			delete(changed, key)
		}
	}
	res.tags = newTagHistory(changed)
}

// tagHistory holds a resource's tags as reads see them, followed by the tags after each write that is not visible yet.
type tagHistory []tagVersion

type tagVersion struct {
	tags map[string]string
	due  time.Time
}

func newTagHistory(tags map[string]string) tagHistory { return tagHistory{{tags: maps.Clone(tags)}} }

// latest returns a copy of the tags with every write applied.
func (h *tagHistory) latest() map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, (*h)[len(*h)-1].tags)
	return tags
}

func (h *tagHistory) visible() map[string]string {
	for len(*h) > 1 && !(*h)[1].due.After(time.Now()) {
		*h = (*h)[1:]
	}
	return (*h)[0].tags
}

func (h *tagHistory) write(tags map[string]string, lag time.Duration) {
	*h = append(*h, tagVersion{tags, time.Now().Add(lag)})
}

func (h *tagHistory) catchUp() { *h = (*h)[len(*h)-1:] }
