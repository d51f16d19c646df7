package machineimage

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"slipway/internal/kube"
)

// Only the disk that boots holds the kubelet. Another containerDisk may hold drivers.
var kubeVirt = Field{
	read: func(s *spec) Pin {
		if image := s.get(bootVolume(s) + ".containerDisk.image"); image != "" {
			return pinOf(image)
		}
		return Pin{Unknown: "does not boot from a containerDisk"}
	},
	write: func(s *spec, image string) error {
		return s.setAs(aContainerImage, bootVolume(s)+".containerDisk.image", image)
	},
}

// bootVolume returns the path of the volume that the machine boots from: by bootOrder, and else by the order of the disks.
func bootVolume(s *spec) string {
	const disks = "domain.devices.disks"
	type candidate struct {
		path  string
		order int
	}
	var found []candidate
	for i := range s.list(disks) {
		disk := fmt.Sprintf("%s[%d].", disks, i)
		volume := "volumes" + kube.Named(s.get(disk+"name"))
		bootable := slices.ContainsFunc([]string{"containerDisk", "dataVolume", "persistentVolumeClaim", "ephemeral", "hostDisk"}, func(source string) bool {
			return s.has(volume + "." + source)
		})
		if order, err := strconv.Atoi(s.get(disk + "bootOrder")); bootable && err == nil {
			found = append(found, candidate{volume, order})
		} else if bootable && !s.has(disk+"cdrom") {
			found = append(found, candidate{volume, math.MaxInt})
		}
	}
	// KubeVirt adds a disk for each volume that has none.
	for i := range s.list("volumes") {
		if volume := fmt.Sprintf("volumes[%d].", i); s.has(volume + "containerDisk") {
			found = append(found, candidate{"volumes" + kube.Named(s.get(volume+"name")), math.MaxInt})
		}
	}
	if len(found) == 0 {
		return "volumes[0]"
	}
	return slices.MinFunc(found, func(a, b candidate) int { return cmp.Compare(a.order, b.order) }).path
}
