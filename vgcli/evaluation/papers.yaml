# Published accuracies, in percent. Each entry's `scores` go by the benchmark that the model was
# trained on, then the benchmark that it was tested on, then the split.

- method: TransCP
  source: Tang et al., TPAMI 2023, Tables 1 to 6
  protocol: merged-box
  leak_free_detr: true
  scores:
    refcoco:
      refcoco: {val: 84.25, testA: 87.38, testB: 79.78}
      flickr30k: {val: 38.35, test: 40.62}
      referit: {val: 29.01, test: 27.71}
    refcoco+:
      refcoco+: {val: 73.07, testA: 78.05, testB: 63.35}
    refcocog:
      refcocog: {val: 72.60}  # As in Table 2. The paper's text says 72.06.
    referit:
      referit: {test: 72.05}
      flickr30k: {val: 52.92, test: 55.07}
      refcoco: {val: 64.26, testA: 65.55, testB: 61.71}
      refcoco+: {val: 40.17, testA: 42.70, testB: 36.90}
      refcocog: {val: 47.40}
    flickr30k:
      flickr30k: {test: 80.04}
      referit: {val: 45.36, test: 43.99}
      refcoco: {val: 39.35, testA: 46.26, testB: 31.76}
      refcoco+: {val: 37.80, testA: 42.91, testB: 32.95}
      refcocog: {val: 44.91}
    ref-reasoning:
      flickr30k: {val: 52.69, test: 55.31}
      referit: {val: 41.77, test: 41.09}
      refcoco: {val: 49.50, testA: 51.37, testB: 46.59}

- method: TransVG
  source: Tang et al., TPAMI 2023, Tables 1 to 6, who trained it again
  protocol: merged-box
  leak_free_detr: true
  scores:
    refcoco:
      refcoco: {val: 80.48, testA: 82.57, testB: 75.79}
      flickr30k: {val: 36.11, test: 37.86}
      referit: {val: 23.78, test: 22.83}
    refcoco+:
      refcoco+: {val: 66.22, testA: 71.25, testB: 57.39}
    refcocog:
      refcocog: {val: 67.41}
    referit:
      referit: {test: 69.86}
      flickr30k: {val: 52.29, test: 54.38}
      refcoco: {val: 61.67, testA: 63.23, testB: 59.39}
      refcoco+: {val: 37.52, testA: 39.13, testB: 35.10}
      refcocog: {val: 45.79}
    flickr30k:
      flickr30k: {test: 78.07}
      referit: {val: 43.07, test: 41.08}
      refcoco: {val: 36.82, testA: 44.67, testB: 30.70}
      refcoco+: {val: 35.17, testA: 41.97, testB: 31.01}
      refcocog: {val: 44.85}
    ref-reasoning:
      flickr30k: {val: 52.62, test: 54.30}
      referit: {val: 42.24, test: 40.92}
      refcoco: {val: 48.69, testA: 51.41, testB: 45.65}

- method: Contextual Grounding
  source: Lai et al., 2019, Tables 1 to 3, model L1-H2-abs
  protocol: any-box
  scores:
    flickr30k:
      flickr30k:
        val:
          accuracy: 69.8
          recall: {"1": 69.8, "5": 84.22, "10": 86.21}
          upper_bound: 86.97
        test:
          accuracy: 71.36
          recall: {"1": 71.36, "5": 84.76, "10": 86.49}
          upper_bound: 87.45
          by_type:
            people: 81.95
            clothing: 76.5
            bodyparts: 46.27
            animals: 82.05
            vehicles: 79.0
            instruments: 35.8
            scene: 70.23
            other: 53.53
