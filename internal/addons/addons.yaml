# The Kubernetes minors that each release of an add-on runs on, from the project's own documentation.
# A release that is not listed is unknown, and so is a minor after newestMinor.
#
# version:   a series, one release, or an inclusive range of either. The most exact entry wins.
# supported: the project calls these minors supported, compatible or required. A target outside them blocks an upgrade.
# tested:    the project tests on these minors. A target outside them is a warning.
# images:    the end of the path of the image whose tag is the add-on's version. A distinctive last element is listed
#            alone too, for mirrors that keep no more, and the whole path for those that flatten it with dashes.
# asOf:      the date of the copy of the source that the entry was taken from.
addons:
  # Current releases have a supported and a tested range. Ended ones have only a compatible range, entered as supported.
  # The tested ranges of 1.12 and 1.14 to 1.19 are the last that the page gave, in its history.
  # 1.13 does end before 1.12, which had long-term support.
  - name: cert-manager
    images: [cert-manager-controller, jetstack/cert-manager-controller, bitnami/cert-manager, bitnamilegacy/cert-manager]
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
  # The other images are RKE2's and Bitnami's builds, which keep the version numbers.
  - name: ingress-nginx
    images: [ingress-nginx/controller, ingress-nginx/controller-chroot, nginx-ingress-controller, rancher/nginx-ingress-controller, bitnami/nginx-ingress-controller, bitnamilegacy/nginx-ingress-controller]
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
    images: [karpenter, karpenter/controller]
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
    images: [external-dns, external-dns/external-dns]
    source: https://github.com/kubernetes-sigs/external-dns/blob/master/README.md
    asOf: 2026-08-22
    newestMinor: "1.36"
    releases:
      - {version: "0.18-0.22", supported: 1.21+}
      - {version: "0.10-0.17", supported: 1.19-1.32}

  # The matrix says supported, and gives only a minimum for every series but 0.3.
  - name: metrics-server
    images: [metrics-server, metrics-server/metrics-server, hardened-k8s-metrics-server]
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

  # Each series has a supported list, and a list of older minors that are only tested. Here, tested spans both.
  # 1.13 to 1.25 are from the file as it stood in June 2025, and 1.26 to 1.30 from an undated copy of mid-2026.
  # 1.31 is from its announcement, content/en/news/releases/1.31.x/announcing-1.31/_index.md, which has no tested list.
  # The images are those of docker.io, gcr.io and registry.istio.io. release/pilot could be someone's own image, but a
  # wrong match is seen and can be mended in the config, while a missed Istio would read as ready.
  - name: istio
    images: [istio/pilot, istio-release/pilot, release/pilot]
    source: https://github.com/istio/istio.io/blob/master/data/compatibility/supportStatus.yml
    asOf: 2027-01-01
    newestMinor: "1.36"
    releases:
      - {version: "1.31", supported: 1.32-1.36}
      - {version: "1.30", supported: 1.32-1.36, tested: 1.27-1.36}
      - {version: "1.29", supported: 1.31-1.35, tested: 1.26-1.35}
      - {version: "1.28", supported: 1.30-1.34, tested: 1.25-1.34}
      - {version: "1.27", supported: 1.29-1.33, tested: 1.24-1.33}
      - {version: "1.26", supported: 1.29-1.33, tested: 1.24-1.33}
      - {version: "1.25", supported: 1.29-1.32, tested: 1.24-1.32}
      - {version: "1.24", supported: 1.28-1.31, tested: 1.23-1.31}
      - {version: "1.23", supported: 1.27-1.30, tested: 1.23-1.30}
      - {version: "1.22", supported: 1.27-1.30, tested: 1.23-1.30}
      - {version: "1.21", supported: 1.26-1.29, tested: 1.23-1.29}
      - {version: "1.20", supported: 1.25-1.29, tested: 1.23-1.29}
      - {version: "1.19", supported: 1.25-1.28, tested: 1.21-1.28}
      - {version: "1.18", supported: 1.24-1.27, tested: 1.20-1.27}
      - {version: "1.17", supported: 1.23-1.26, tested: 1.16-1.26}
      - {version: "1.16", supported: 1.22-1.25, tested: 1.16-1.25}
      - {version: "1.15", supported: 1.22-1.25, tested: 1.16-1.25}
      - {version: "1.14", supported: 1.21-1.24, tested: 1.16-1.24}
      - {version: "1.13", supported: 1.20-1.23, tested: 1.16-1.23}

  # The README recommends the series that matches the cluster's minor, and says that only those pairs are tested.
  # Its table stops at 1.34, although later series have been released.
  - name: cluster-autoscaler
    images: [cluster-autoscaler, autoscaling/cluster-autoscaler]
    source: https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/README.md
    asOf: 2026-08-22
    newestMinor: "1.34"
    releases:
      - {version: "1.34", tested: "1.34"}
      - {version: "1.33", tested: "1.33"}
      - {version: "1.32", tested: "1.32"}
      - {version: "1.31", tested: "1.31"}
      - {version: "1.30", tested: "1.30"}
      - {version: "1.29", tested: "1.29"}
      - {version: "1.28", tested: "1.28"}
      - {version: "1.27", tested: "1.27"}
      - {version: "1.26", tested: "1.26"}
      - {version: "1.25", tested: "1.25"}
      - {version: "1.24", tested: "1.24"}
      - {version: "1.23", tested: "1.23"}
      - {version: "1.22", tested: "1.22"}
      - {version: "1.21", tested: "1.21"}
      - {version: "1.20", tested: "1.20"}

  # The listed minors are tested and guaranteed. requirements.rst, beside the source, rules out older minors and
  # leaves newer ones to Kubernetes' own backward compatibility, so supported has only a lower end.
  # Each series is from the page on its release branch: 1.18 at the tag v1.18.14, the others in forks that carry the
  # branch. asOf is the date of the copy of 1.19.
  - name: cilium
    images: [cilium, cilium/cilium, isovalent/cilium]
    source: https://github.com/cilium/cilium/blob/v1.19/Documentation/network/kubernetes/compatibility.rst
    asOf: 2026-05-25
    newestMinor: "1.35"
    releases:
      - {version: "1.19", supported: 1.32+, tested: 1.32-1.35}
      - {version: "1.19.0-1.19.1", supported: 1.31+, tested: 1.31-1.34}
      - {version: "1.18", supported: 1.30+, tested: 1.30-1.33}
      - {version: "1.17", supported: 1.29+, tested: 1.29-1.32}
      - {version: "1.16", supported: 1.27+, tested: 1.27-1.30}
      - {version: "1.15", supported: 1.26+, tested: 1.26-1.29}
      - {version: "1.14", supported: 1.19+, tested: 1.19-1.27}
      - {version: "1.13", supported: 1.16+, tested: 1.16-1.26}

  # The page says tested, and allows that other minors may work. Each series is from its own version-* directory.
  # 3.24 to 3.28 are from getting-started/kubernetes/requirements.mdx there, just before the directory was removed.
  - name: calico
    images: [calico/node, hardened-calico]
    source: https://github.com/tigera/docs/blob/main/calico_versioned_docs/version-3.32/_includes/partials/_system-requirements.mdx
    asOf: 2026-08-21
    newestMinor: "1.36"
    releases:
      - {version: "3.32", tested: 1.34-1.36}
      - {version: "3.31", tested: 1.32-1.35}
      - {version: "3.30", tested: 1.31-1.35}
      - {version: "3.29", tested: 1.29-1.32}
      - {version: "3.28", tested: 1.27-1.30}
      - {version: "3.27", tested: 1.27-1.29}
      - {version: "3.26", tested: 1.24-1.28}
      - {version: "3.25", tested: 1.23-1.28}
      - {version: "3.24", tested: 1.22-1.25}

  # The table says only tested. Each series is from the file at its newest tag, and 2.6 and 2.7 from that of 2.8.
  - name: argo-cd
    images: [argocd, argoproj/argocd, bitnami/argo-cd, bitnamilegacy/argo-cd]
    source: https://github.com/argoproj/argo-cd/blob/v3.5.1/docs/operator-manual/tested-kubernetes-versions.md
    asOf: 2026-08-12
    newestMinor: "1.36"
    releases:
      - {version: "3.5", tested: 1.33-1.36}
      - {version: "3.4", tested: 1.32-1.35}
      - {version: "3.3", tested: 1.32-1.35}
      - {version: "3.2", tested: 1.31-1.34}
      - {version: "3.1", tested: 1.31-1.34}
      - {version: "3.0", tested: 1.29-1.32}
      - {version: "2.14", tested: 1.28-1.31}
      - {version: "2.13", tested: 1.27-1.30}
      - {version: "2.12", tested: 1.26-1.29}
      - {version: "2.11", tested: 1.25-1.29}
      - {version: "2.10", tested: 1.25-1.28}
      - {version: "2.9", tested: 1.25-1.28}
      - {version: "2.8", tested: 1.24-1.27}
      - {version: "2.7", tested: 1.23-1.26}
      - {version: "2.6", tested: 1.22-1.24}

  # The prerequisites give a required minimum and no maximum. Each series is from the page on the site's v2-* branch.
  # For 2.5 that page says 1.29, but the announcement and `flux check` both say 1.30, which is entered.
  # tested is the matrix of the conformance or end-to-end workflow in fluxcd/flux2, at the newest tag of the series.
  # tag is the series of kustomize-controller in that repository's manifests/bases, at every tag of the series.
  - name: flux
    images: [kustomize-controller, fluxcd/kustomize-controller]
    source: https://github.com/fluxcd/website/blob/main/content/en/flux/installation/_index.md
    asOf: 2026-07-24
    newestMinor: "1.36"
    releases:
      - {version: "2.9", tag: "1.9", supported: 1.33+, tested: 1.34-1.36}
      - {version: "2.8", tag: "1.8", supported: 1.33+, tested: 1.33-1.35}
      - {version: "2.7", tag: "1.7", supported: 1.32+, tested: 1.32-1.34}
      - {version: "2.6", tag: "1.6", supported: 1.31+, tested: 1.31-1.33}
      - {version: "2.5", tag: "1.5", supported: 1.30+, tested: 1.30-1.32}
      - {version: "2.4", tag: "1.4", supported: 1.29+, tested: 1.29-1.31}
      - {version: "2.3", tag: "1.3", supported: 1.28+, tested: 1.28-1.30}
      - {version: "2.2", tag: "1.2", supported: 1.26+, tested: 1.26-1.29}
      - {version: "2.1", tag: "1.1", supported: 1.25+, tested: 1.25-1.28}
      - {version: "2.0", tag: "1.0", supported: 1.24+, tested: 1.25-1.27}

  # The matrix says tested. supported is the minimum that deploy.md requires, in the docs of each series.
  - name: keda
    images: [keda, kedacore/keda]
    source: https://github.com/kedacore/keda-docs/blob/main/content/docs/2.20/operate/cluster.md
    asOf: 2026-08-20
    newestMinor: "1.35"
    releases:
      - {version: "2.20", supported: 1.30+, tested: 1.33-1.35}
      - {version: "2.19", supported: 1.30+, tested: 1.32-1.34}
      - {version: "2.18", supported: 1.30+, tested: 1.31-1.33}
      - {version: "2.17", supported: 1.29+, tested: 1.30-1.32}
      - {version: "2.16", supported: 1.27+, tested: 1.29-1.31}
      - {version: "2.15", supported: 1.27+, tested: 1.28-1.30}
      - {version: "2.14", supported: 1.27+, tested: 1.27-1.29}
      - {version: "2.13", supported: 1.24+, tested: 1.27-1.29}
      - {version: "2.12", supported: 1.24+, tested: 1.26-1.28}
      - {version: "2.11", supported: 1.24+, tested: 1.25-1.27}
      - {version: "2.10", supported: 1.24+, tested: 1.24-1.26}
      - {version: "2.9", supported: 1.23+, tested: 1.23-1.25}
      - {version: "2.7-2.8", supported: 1.16+, tested: 1.17-1.25}

  # The page says supported, and that other minors are untested and may work. It covers only the current series.
  # The older ones are from the compatibility matrix (a minimum and a maximum) of the installation page, on the
  # site's release-1-* branches.
  - name: kyverno
    images: [kyverno, kyverno/kyverno]
    source: https://github.com/kyverno/website/blob/main/src/content/docs/docs/installation/releases.md
    asOf: 2026-08-07
    newestMinor: "1.35"
    releases:
      - {version: "1.18", supported: 1.33-1.35}
      - {version: "1.17", supported: 1.32-1.35}
      - {version: "1.16", supported: 1.31-1.34}
      - {version: "1.15", supported: 1.30-1.33}
      - {version: "1.14", supported: 1.29-1.32}
      - {version: "1.13", supported: 1.28-1.31}
      - {version: "1.12", supported: 1.26-1.29}
      - {version: "1.11", supported: 1.25-1.28}
      - {version: "1.9-1.10", supported: 1.24-1.26}
      - {version: "1.8", supported: 1.23-1.25}

  # The page says requires. Its last line covers 2.5.0 and later, and is closed here at the newest series tagged at asOf.
  - name: aws-load-balancer-controller
    images: [aws-load-balancer-controller, eks/aws-load-balancer-controller, amazon/aws-load-balancer-controller]
    source: https://github.com/kubernetes-sigs/aws-load-balancer-controller/blob/main/docs/deploy/installation.md
    asOf: 2026-08-17
    newestMinor: "1.36"
    releases:
      - {version: "3.0-3.5", supported: 1.22+}
      - {version: "2.5-2.17", supported: 1.22+}
      - {version: "2.4", supported: 1.19+}
      - {version: "2.2.0-2.3.1", supported: 1.16-1.21}
      - {version: "2.0.0-2.1.3", supported: 1.15-1.21}
