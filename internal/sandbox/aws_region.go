package sandbox

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Region is what one account has in one region.
type Region struct {
	place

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

	ec2 ec2Item // how EC2 describes it, but for its tags
	eks *EKSCluster
}

// unique returns 16 hex digits that depend only on what the region has made before.
func (r *Region) unique() string {
	r.serial++
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, r.place, r.serial)))[:16]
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
	if i := slices.IndexFunc(r.resources, func(res *resource) bool { return res.id == id }); i >= 0 {
		return r.resources[i]
	}
	return nil
}

func (r *Region) where(keep func(*resource) bool) []*resource {
	return slices.DeleteFunc(slices.Clone(r.resources), func(res *resource) bool { return !keep(res) })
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
	changed := res.tags.truth()
	for key, value := range tags {
		if changed[key] = value; value == "" {
			delete(changed, key)
		}
	}
	res.tags = newTagHistory(changed)
}

// tagHistory holds a resource's tags as reads show them, and then after each write that they do not show yet.
type tagHistory []tagVersion

type tagVersion struct {
	tags map[string]string
	due  time.Time
}

func newTagHistory(tags map[string]string) tagHistory { return tagHistory{{tags: maps.Clone(tags)}} }

// truth returns a copy of the tags with every write applied.
func (h *tagHistory) truth() map[string]string {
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
