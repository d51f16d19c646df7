# The Kubernetes minors that each release of an add-on runs on, from the project's own documentation.
# A release that is not listed is unknown, and so is a minor after newestMinor.
#
# version:   a series, one release, or an inclusive range of either. The most exact entry wins.
# supported: the project calls these minors supported, compatible or required. A target outside them blocks an upgrade.
# tested:    the project tests on these minors. A target outside them is a warning.
# images:    the end of the path of the image whose tag is the add-on's version.
# asOf:      the date of the copy of the source that the entry was taken from.
addons:
  # Current releases have a supported and a tested range. Ended ones have only a compatible range, entered as supported.
  # The tested ranges of 1.12 and 1.14 to 1.19 are the last that the page gave, in its history.
  # 1.13 does end before 1.12, which had long-term support.
  - name: cert-manager
    images: [cert-manager-controller]
    source: https://github.com/cert-manager/website/blob/master/content/docs/releases/README.md
    asOf: 2026-08-22
    newestMinor: "1.36"
    releases:
      - {version: "1.21", supported: 1.33-1.36, tested: 1.33-1.36}
      - {version: "1.20", supported: 1.32-1.35, tested: 1.32-1.35}
      - {version: "1.19", supported: 1.31-1.35, tested: 1.31-1.35}
      - {version: "1.18", supported: 1.29-1.33, tested: 1.29-1.33}
      - {version: "1.17", supported: 1.29-1.33, tested: 1.29-1.32}
      - {version: "1.16", supported: 1.25-1.32, tested: 1.27-1.31}
      - {version: "1.15", supported: 1.25-1.32, tested: 1.25-1.31}
      - {version: "1.14", supported: 1.24-1.31, tested: 1.24-1.29}
      - {version: "1.13", supported: 1.21-1.27}
      - {version: "1.12", supported: 1.22-1.32, tested: 1.22-1.29}
      - {version: "1.11", supported: 1.21-1.27}
      - {version: "1.10", supported: 1.20-1.26}
      - {version: "1.9", supported: 1.20-1.24}
      - {version: "1.8", supported: 1.19-1.24}

  # The table says supported, and defines that as passing the end-to-end tests, so a range is entered as both.
  # It lists single releases. A series stands here where the table has all its patches and they agree.
  - name: ingress-nginx
    images: [ingress-nginx/controller, ingress-nginx/controller-chroot]
    source: https://github.com/kubernetes/ingress-nginx/blob/main/README.md
    asOf: 2026-03-20
    newestMinor: "1.35"
    retired: "Maintenance, security fixes included, ended in March 2026, and the project points to Gateway API implementations instead."
    releases:
      - {version: "1.15", supported: 1.31-1.35, tested: 1.31-1.35}
      - {version: "1.14", supported: 1.30-1.34, tested: 1.30-1.34}
      - {version: "1.13", supported: 1.29-1.33, tested: 1.29-1.33}
      - {version: "1.12", supported: 1.28-1.32, tested: 1.28-1.32}
      - {version: "1.11", supported: 1.26-1.30, tested: 1.26-1.30}
      - {version: "1.10.1-1.10.6", supported: 1.26-1.30, tested: 1.26-1.30}
      - {version: "1.10.0", supported: 1.26-1.29, tested: 1.26-1.29}
      - {version: "1.9.6", supported: 1.25-1.29, tested: 1.25-1.29}
      - {version: "1.9.3-1.9.5", supported: 1.25-1.28, tested: 1.25-1.28}
      - {version: "1.9.0-1.9.1", supported: 1.25-1.28, tested: 1.25-1.28}
      - {version: "1.8.4", supported: 1.24-1.27, tested: 1.24-1.27}
      - {version: "1.7.1", supported: 1.24-1.27, tested: 1.24-1.27}
      - {version: "1.6.4", supported: 1.23-1.26, tested: 1.23-1.26}
      - {version: "1.5.1", supported: 1.23-1.25, tested: 1.23-1.25}
      - {version: "1.4.0", supported: 1.22-1.25, tested: 1.22-1.25}
      - {version: "1.3.1", supported: 1.20-1.24, tested: 1.20-1.24}

  # The compatibility matrix gives the oldest Karpenter for each minor, which sets the upper end of each range here.
  # It is generated from hack/docs/compatibilitymatrix_gen/compatibility.yaml in the same repository, which has
  # both ends for each series. The lower ends, and the series before 0.37, are from that file.
  - name: karpenter
    images: [karpenter/controller]
    source: https://github.com/aws/karpenter-provider-aws/blob/main/website/content/en/preview/upgrading/compatibility.md
    asOf: 2026-08-21
    newestMinor: "1.36"
    releases:
      - {version: "1.13-1.14", supported: 1.26-1.36}
      - {version: "1.9-1.12", supported: 1.26-1.35}
      - {version: "1.6-1.8", supported: 1.26-1.34}
      - {version: "1.5", supported: 1.26-1.33}
      - {version: "1.2-1.4", supported: 1.25-1.32}
      - {version: "1.1", supported: 1.25-1.31}
      - {version: "1.0", supported: 1.25-1.31}
      - {version: "1.0.0-1.0.4", supported: 1.25-1.30}
      - {version: "0.37", supported: 1.23-1.30}
      - {version: "0.34-0.36", supported: 1.23-1.29}
      - {version: "0.31-0.33", supported: 1.23-1.28}
      - {version: "0.28-0.30", supported: 1.23-1.27}
      - {version: "0.25-0.27", supported: 1.21-1.25}
      - {version: "0.21-0.24", supported: 1.21-1.24}

  # A compatibility table. Its last column is open-ended, and is closed here at the newest series tagged at asOf.
  - name: external-dns
    images: [external-dns]
    source: https://github.com/kubernetes-sigs/external-dns/blob/master/README.md
    asOf: 2026-08-22
    newestMinor: "1.36"
    releases:
      - {version: "0.18-0.22", supported: 1.21+}
      - {version: "0.10-0.17", supported: 1.19-1.32}

  # The matrix says supported, and gives only a minimum for every series but 0.3.
  - name: metrics-server
    images: [metrics-server]
    source: https://github.com/kubernetes-sigs/metrics-server/blob/master/README.md
    asOf: 2026-08-04
    newestMinor: "1.36"
    releases:
      - {version: "0.9", supported: 1.34+}
      - {version: "0.8", supported: 1.31+}
      - {version: "0.7", supported: 1.27+}
      - {version: "0.6", supported: 1.25+}
      - {version: "0.4-0.5", supported: 1.8+}
      - {version: "0.3", supported: 1.8-1.21}
