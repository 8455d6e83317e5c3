name: napari-nodepredict
display_name: NodePredict
visibility: public
categories: [Segmentation, Measurement, Annotation, IO]
contributions:
  commands:
    - id: napari-nodepredict.guide
      title: Guide
      python_name: napari_nodepredict.gui.widgets.guide:Guide
    - id: napari-nodepredict.open_slide
      title: Open slide
      python_name: napari_nodepredict.gui.widgets.open_slide:OpenSlide
    - id: napari-nodepredict.stain_classifier
      title: Stain classifier
      python_name: napari_nodepredict.gui.widgets.stain_classifier:StainClassifier
    - id: napari-nodepredict.hotspot
      title: Hotspot
      python_name: napari_nodepredict.gui.widgets.hotspot:Hotspot
    - id: napari-nodepredict.watershed_nuclei
      title: Watershed nuclei
      python_name: napari_nodepredict.gui.widgets.watershed_nuclei:WatershedNuclei
    - id: napari-nodepredict.correct_nuclei
      title: Correct nuclei
      python_name: napari_nodepredict.gui.widgets.correct_nuclei:CorrectNuclei
    - id: napari-nodepredict.feature_table
      title: Feature table
      python_name: napari_nodepredict.gui.widgets.feature_table:FeatureTable
    - id: napari-nodepredict.ihc_scoring
      title: IHC scoring
      python_name: napari_nodepredict.gui.widgets.ihc_scoring:IhcScoring
    - id: napari-nodepredict.metastasis_model
      title: Metastasis model
      python_name: napari_nodepredict.gui.widgets.metastasis_model:MetastasisModel
    - id: napari-nodepredict.snake
      title: Snake
      python_name: napari_nodepredict.gui.widgets.snake:Snake
    - id: napari-nodepredict.diagnosis
      title: Diagnosis
      python_name: napari_nodepredict.gui.widgets.diagnosis:Diagnosis
    - id: napari-nodepredict.cohort
      title: Cohort
      python_name: napari_nodepredict.gui.widgets.cohort:Cohort
    - id: napari-nodepredict.validation
      title: Validation
      python_name: napari_nodepredict.gui.widgets.validation:Validation
  widgets:
    - command: napari-nodepredict.guide
      display_name: Guide
    - command: napari-nodepredict.open_slide
      display_name: Open slide
    - command: napari-nodepredict.stain_classifier
      display_name: Stain classifier
    - command: napari-nodepredict.hotspot
      display_name: Hotspot
    - command: napari-nodepredict.watershed_nuclei
      display_name: Watershed nuclei
    - command: napari-nodepredict.correct_nuclei
      display_name: Correct nuclei
    - command: napari-nodepredict.feature_table
      display_name: Feature table
    - command: napari-nodepredict.ihc_scoring
      display_name: IHC scoring
    - command: napari-nodepredict.metastasis_model
      display_name: Metastasis model
    - command: napari-nodepredict.snake
      display_name: Snake
    - command: napari-nodepredict.diagnosis
      display_name: Diagnosis
    - command: napari-nodepredict.cohort
      display_name: Cohort
    - command: napari-nodepredict.validation
      display_name: Validation
  menus:
    napari/layers/segment:
      - command: napari-nodepredict.watershed_nuclei
      - command: napari-nodepredict.snake
    napari/layers/measure:
      - command: napari-nodepredict.feature_table
      - command: napari-nodepredict.ihc_scoring
      - command: napari-nodepredict.cohort
    napari/layers/classify:
      - command: napari-nodepredict.stain_classifier
      - command: napari-nodepredict.metastasis_model
      - command: napari-nodepredict.diagnosis
    napari/layers/annotate:
      - command: napari-nodepredict.hotspot
      - command: napari-nodepredict.correct_nuclei
    napari/layers/visualize:
      - command: napari-nodepredict.validation
